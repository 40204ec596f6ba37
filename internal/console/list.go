package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/outbox-relay/outbox-relay/internal/ops"
)

type listPage struct {
	frame
	selection
	ops.Page
	Providers []string
	Short     bool // the search stopped before the page was full
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) error {
	return s.renderList(w, r, "list.html", newFrame(r, "Reservations", "reservations"), 50)
}

func (s *Server) review(w http.ResponseWriter, r *http.Request) error {
	r.Form.Set("only", "review")
	r.Form.Set("order", "oldest")
	return s.renderList(w, r, "review.html", newFrame(r, "Review", "review"), 20)
}

func (s *Server) renderList(w http.ResponseWriter, r *http.Request, template string, frame frame, size int) (err error) {
	page := listPage{frame: frame}
	if page.selection, err = parseSelection(r.Form); err != nil {
		return err
	}
	if page.Providers, err = s.ops.Providers(r.Context()); err != nil {
		return err
	}
	if page.Page, err = s.fetch(r.Context(), page.selection, size); err != nil {
		return err
	}
	page.Short = page.Next != 0 && len(page.Items) < size
	return render(w, http.StatusOK, template, page)
}

// search goes straight to the reservation if there is only one.
func (s *Server) search(w http.ResponseWriter, r *http.Request) error {
	text, found := r.Form.Get("q"), ops.Page{}
	// Spaces around pasted text are usually an accident, but a key may have them.
	for strings.TrimSpace(text) != "" {
		var err error
		if found, err = s.ops.List(r.Context(), ops.Filter{Search: text}, ops.Paging{Size: 2}); err != nil {
			return err
		}
		if len(found.Items) > 0 || text == strings.TrimSpace(text) {
			break
		}
		text = strings.TrimSpace(text)
	}
	target := "/reservations?" + url.Values{"q": {text}}.Encode()
	if len(found.Items) == 1 {
		target = reservationURL(found.Items[0].Provider, found.Items[0].Key)
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
	return nil
}
