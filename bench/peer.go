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
)

// tuning is what can be set on a peer.
type tuning struct {
	Workers  int           `help:"A peer's workers."`
	Pool     int           `help:"A peer's database connections."`
	Cooldown time.Duration `help:"Tuned River's fetch cooldown, or DBOS's polling interval."`
}

// bestTuning holds the fastest settings found by trials with the --peer flags. Documented River
// has the 100 workers of its documentation.
var bestTuning = map[string]tuning{
	tuned:      {Workers: 1000, Pool: 32, Cooldown: 5 * time.Millisecond},
	lean:       {Workers: 1000, Pool: 32, Cooldown: 5 * time.Millisecond},
	documented: {Workers: 100, Pool: 32},
	dbosName:   {Workers: 500, Pool: 32, Cooldown: 20 * time.Millisecond},
}

func (t tuning) or(other tuning) tuning {
	return tuning{cmp.Or(t.Workers, other.Workers), cmp.Or(t.Pool, other.Pool), cmp.Or(t.Cooldown, other.Cooldown)}
}

// peerCmd is a peer's worker process.
type peerCmd struct {
	Name        string `arg:""`
	ProviderURL string `arg:""`
	DatabaseURL string `env:"DATABASE_URL"`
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
	debug.SetGCPercent(400) // a peer may trade memory for speed
	config, err := pgxpool.ParseConfig(p.DatabaseURL)
	if err != nil {
		return fmt.Errorf("read DATABASE_URL: %w", err)
	}
	config.MaxConns = int32(p.Tune.Pool)
	if p.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer p.pool.Close()
	p.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: p.Tune.Workers, DisableCompression: true}}
	if p.Name == dbosName {
		return p.runDBOS(ctx)
	}
	return p.runRiver(ctx)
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
