package console

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// selection is the reservations that a page's query asks for.
type selection struct {
	Query  url.Values
	Filter ops.Filter
	Paging ops.Paging
}

func parseSelection(query url.Values) (selection, error) {
	s := selection{Query: query, Paging: ops.Paging{OldestFirst: query.Get("order") == "oldest"}, Filter: ops.Filter{
		Provider: query.Get("provider"), Status: rules.Status(strings.ToUpper(query.Get("status"))), Search: query.Get("q"),
		ReviewReason: query.Get("reason"),
	}}
	switch only := query.Get("only"); only {
	case "":
	case "open":
		s.Filter.Open = true
	case "review":
		s.Filter.Review = true
	case "owed":
		s.Filter.Owed = true
	default:
		return s, invalid(fmt.Sprintf("unknown filter only=%q", only), "Use open, review or owed.")
	}
	var err error
	if age := query.Get("older_than"); age != "" {
		if s.Filter.OlderThan, err = time.ParseDuration(age); err != nil {
			return s, invalid(fmt.Sprintf("%q is not an age", age), "Use one such as 15m or 48h.")
		}
	}
	if after := query.Get("after"); after != "" {
		if s.Paging.After, err = strconv.ParseInt(after, 10, 64); err != nil {
			return s, invalid("the link's position is damaged", "Start from the first page.")
		}
	}
	return s, nil
}

// Fields returns the parts of the query that make the filter.
func (s selection) Fields() url.Values {
	fields := url.Values{}
	for _, name := range []string{"q", "provider", "status", "only", "reason", "older_than"} {
		if value := s.Query.Get(name); value != "" {
			fields.Set(name, value)
		}
	}
	return fields
}

// From returns the query for the page that starts after a position, or for the first if that is 0.
func (s selection) From(after int64) string {
	query := maps.Clone(s.Query)
	query.Del("after")
	if after != 0 {
		query.Set("after", strconv.FormatInt(after, 10))
	}
	return "?" + query.Encode()
}

// fetch reads on until the page is full, so far as time allows. Whoever has asked to go on past the
// first page would rather wait than ask again.
func (s *Server) fetch(ctx context.Context, selected selection, size int) (ops.Page, error) {
	patience := 100 * time.Millisecond
	if selected.Paging.After != 0 {
		patience = 10 * time.Second
	}
	var all ops.Page
	for paging, start := selected.Paging, time.Now(); ; paging.After = all.Next {
		paging.Size = size - len(all.Items)
		page, err := s.ops.List(ctx, selected.Filter, paging)
		if err != nil {
			return all, err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
		if all.Next == 0 || len(all.Items) == size || time.Since(start) > patience {
			return all, nil
		}
	}
}
