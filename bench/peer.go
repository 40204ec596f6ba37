package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
)

// tuning is what can be set on a peer.
type tuning struct {
	Workers  int           `help:"A peer's workers."`
	Pool     int           `help:"A peer's database connections."`
	Cooldown time.Duration `help:"Tuned River's fetch cooldown, or DBOS's polling interval."`
	GOGC     int           `name:"gogc" help:"A peer's GOGC."`
}

// bestTuning holds each peer's settings, which the scenario "tune" tries to better. Documented
// River has the 100 workers of its documentation.
var bestTuning = map[string]tuning{
	tuned:      {Workers: 2000, Pool: 16, Cooldown: 40 * time.Millisecond, GOGC: 400},
	lean:       {Workers: 2000, Pool: 16, Cooldown: 40 * time.Millisecond, GOGC: 400},
	documented: {Workers: 100, Pool: 32, Cooldown: river.FetchCooldownDefault, GOGC: 400},
	dbosName:   {Workers: 2000, Pool: 16, Cooldown: 80 * time.Millisecond, GOGC: 1600},
}

func (t tuning) or(other tuning) tuning {
	return tuning{
		cmp.Or(t.Workers, other.Workers), cmp.Or(t.Pool, other.Pool), cmp.Or(t.Cooldown, other.Cooldown), cmp.Or(t.GOGC, other.GOGC),
	}
}

// neighbours returns the tuning itself, and then each of its settings lowered and raised.
func (t tuning) neighbours() (all []tuning) {
	for _, change := range []tuning{
		{},
		{Workers: t.Workers / 2},
		{Workers: t.Workers * 2},
		{Pool: t.Pool / 2},
		{Pool: t.Pool * 2},
		{Cooldown: t.Cooldown / 4},
		{Cooldown: t.Cooldown * 4},
		{GOGC: t.GOGC / 4},
		{GOGC: t.GOGC * 4},
	} {
		all = append(all, change.or(t))
	}
	return all
}

func (t tuning) String() string {
	return fmt.Sprintf("%d workers, %d connections, cooldown %s, GOGC %d", t.Workers, t.Pool, t.Cooldown, t.GOGC)
}

// peerCmd is a peer's worker process.
type peerCmd struct {
	Name        string `arg:""`
	ProviderURL string `arg:""`
	DatabaseURL string `env:"DATABASE_URL"`
	CAFile      string `name:"ca-file"`
	Tune        tuning `embed:""`

	client *http.Client
	pool   *pgxpool.Pool
}

// booking is a peer's job. It carries the payload, which spares the peer a read.
type booking struct {
	Order   string          `json:"order"`
	Payload json.RawMessage `json:"payload"`
}

const confirmOrder = "UPDATE orders SET status = 'CONFIRMED', reservation_id = $2 WHERE id = $1"

// Run works orders until it is told to stop.
func (p *peerCmd) Run(ctx context.Context) error {
	debug.SetGCPercent(p.Tune.GOGC)
	config, err := pgxpool.ParseConfig(p.DatabaseURL)
	if err != nil {
		return fmt.Errorf("read DATABASE_URL: %w", err)
	}
	config.MaxConns = int32(p.Tune.Pool)
	if p.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer p.pool.Close()
	if err := p.openConnections(ctx); err != nil {
		return err
	}
	transport := &http.Transport{MaxIdleConnsPerHost: p.Tune.Workers, DisableCompression: true, ForceAttemptHTTP2: true}
	if p.CAFile != "" {
		if transport.TLSClientConfig, err = trusting(p.CAFile); err != nil {
			return err
		}
	}
	p.client = &http.Client{Transport: transport}
	if p.Name == dbosName {
		return p.runDBOS(ctx)
	}
	return p.runRiver(ctx)
}

// openConnections fills the pool before the clock starts, so that a short run is no slower than a long one.
func (p *peerCmd) openConnections(ctx context.Context) error {
	for range p.Tune.Pool {
		conn, err := p.pool.Acquire(ctx)
		if err != nil {
			return fmt.Errorf("connect: %w", err)
		}
		defer conn.Release()
	}
	return nil
}

// book makes the HTTP call. Because of its Idempotency-Key, net/http itself repeats it at once
// when a reused connection is dropped.
func (p *peerCmd) book(ctx context.Context, b booking) (ref string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		p.ProviderURL+"/reservations?reference="+url.QueryEscape(b.Order), bytes.NewReader(b.Payload))
	if err != nil {
		return "", fmt.Errorf("build the request: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", b.Order)
	response, err := p.client.Do(request)
	if err != nil {
		return "", fmt.Errorf("call the provider: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", fmt.Errorf("read the answer: %w", err)
	}
	var answer struct {
		ID string `json:"id"`
	}
	if response.StatusCode != http.StatusCreated || json.Unmarshal(body, &answer) != nil {
		return "", fmt.Errorf("the provider answered %s", response.Status)
	}
	return answer.ID, nil
}
