package ops

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Pause stops every replica from starting calls to a provider. Enqueueing goes on.
func (s *Service) Pause(ctx context.Context, provider, note, actor string) error {
	return s.setPaused(ctx, provider, true, note, actor)
}

// Resume undoes Pause.
func (s *Service) Resume(ctx context.Context, provider, note, actor string) error {
	return s.setPaused(ctx, provider, false, note, actor)
}

func (s *Service) setPaused(ctx context.Context, provider string, paused bool, note, actor string) error {
	args := pgx.NamedArgs{"provider": provider, "paused": paused, "note": strings.TrimSpace(note), "actor": actor}
	_, err := query(ctx, s.db, "pause", args, pgx.RowTo[*string])
	return err
}
