package config

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/outbox-relay/outbox-relay/provider/httpapi"
	"github.com/outbox-relay/outbox-relay/relay"
)

// Provider is a remote API, and how the relay works its reservations.
type Provider struct {
	// Shipped settings to start from. The file's own override them, and its rules are tried first.
	Preset         string `yaml:"preset"`
	httpapi.Config `yaml:",inline"`
	// The most calls in flight from one replica. Default 100.
	Concurrency *Count `yaml:"concurrency"`
	// The most calls from all replicas together, such as 25/s, 600/m or 1000/h.
	RateLimit Rate `yaml:"rate_limit"`
	// When to stop calling a provider that fails.
	Breaker Breaker `yaml:"breaker"`
	// How long to wait between attempts, and for how long to try.
	Retry Retry `yaml:"retry"`
	// What to do with a booking that turns out to exist only after its deadline. Default keep.
	OnDeadline string `yaml:"on_deadline" jsonschema:"enum=keep,enum=cancel"`
	// How a status reaches the service's own table: its columns, an SQL statement, or a list of statements.
	WriteBack *WriteBack `yaml:"write_back"`
}

// Breaker says when only probes are sent.
type Breaker struct {
	// How many calls must fail in a row. Default 20.
	Failures *Count `yaml:"failures"`
}

// Retry is the schedule of attempts.
type Retry struct {
	// The first wait, which then doubles. Default 1s.
	Initial httpapi.Duration `yaml:"initial"`
	// The longest wait. Default 5m.
	Max httpapi.Duration `yaml:"max"`
	// How long a reservation may stay open before a person is asked. Default 24h.
	ReviewAfter httpapi.Duration `yaml:"review_after"`
}

func (p Provider) route(dir string) (route relay.Route, err error) {
	p.OnDeadline = strings.ToLower(p.OnDeadline)
	route = relay.Route{
		Concurrency:      p.Concurrency.or(relay.DefaultConcurrency),
		RateLimit:        float64(p.RateLimit),
		BreakerFailures:  p.Breaker.Failures.or(relay.DefaultBreakerFailures),
		ReviewAfter:      cmp.Or(time.Duration(p.Retry.ReviewAfter), relay.DefaultReviewAfter),
		CancelOnDeadline: p.OnDeadline == "cancel",
	}
	route.RetryMax = cmp.Or(time.Duration(p.Retry.Max), max(relay.DefaultRetryMax, time.Duration(p.Retry.Initial)))
	route.RetryInitial = cmp.Or(time.Duration(p.Retry.Initial), min(relay.DefaultRetryInitial, route.RetryMax))
	if p.WriteBack != nil {
		route.WriteBack = relay.WriteBack(*p.WriteBack)
	}
	switch {
	case route.Concurrency > relay.MaxConcurrency:
		return route, settingf("concurrency", "must be at most %d; run more replicas for more", relay.MaxConcurrency)
	case route.RetryInitial > route.RetryMax:
		return route, settingf("retry.initial", "is longer than retry.max")
	case !slices.Contains([]string{"", "keep", "cancel"}, p.OnDeadline):
		return route, settingf("on_deadline", "%q is not keep or cancel", p.OnDeadline)
	case route.CancelOnDeadline && p.Cancel == nil:
		return route, settingf("on_deadline", "cancel needs a cancel operation")
	}
	route.Provider, err = httpapi.New(p.Config, dir)
	return route, err
}

// Count is a whole number above zero.
type Count int

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (c *Count) UnmarshalYAML(node ast.Node) error {
	count, err := strconv.ParseInt(node.GetToken().Value, 10, 32)
	if err != nil || count < 1 {
		return faultf(node, "%q is not a whole number above zero", node.GetToken().Value)
	}
	*c = Count(count)
	return nil
}

func (c *Count) or(fallback int) int {
	if c == nil {
		return fallback
	}
	return int(*c)
}

// Rate is calls a second.
type Rate float64

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (r *Rate) UnmarshalYAML(node ast.Node) error {
	count, unit, _ := strings.Cut(strings.ReplaceAll(node.GetToken().Value, " ", ""), "/")
	calls, err := strconv.ParseFloat(count, 64)
	rate := calls / map[string]float64{"s": 1, "m": 60, "min": 60, "h": 3600}[unit]
	if err != nil || math.IsNaN(rate) || rate <= 0 || math.IsInf(rate, 0) {
		return faultf(node, "%q is not a rate: write it like 25/s, 600/m or 1000/h", node.GetToken().Value)
	}
	*r = Rate(rate)
	return nil
}
