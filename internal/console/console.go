// Package console serves the operator's pages at / and River UI at /river/.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/console/access"
	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/store"
)

// Config describes a console. With only a database, it asks for no sign-in and serves only loopback.
type Config struct {
	DatabaseURL string      // of a role with the access level relay, which River UI needs
	Logger      *zap.Logger // default: none
	Access      access.Config
}

const (
	requestTimeout = 30 * time.Second
	maxBody        = 1 << 20
)

// Server is a running console.
type Server struct {
	// URL is where it listens, with no slash at the end.
	URL string

	ops  *ops.Service
	log  *zap.Logger
	pool *pgxpool.Pool
	http *http.Server
}

// Listen serves a console until Close. It holds no connection to the database while nobody looks at it.
func Listen(address string, config Config) (*Server, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen must be a host and a port, such as 127.0.0.1:8080: %w", err)
	}
	if !resolved.IP.IsLoopback() && !config.Access.Authenticates() {
		return nil, fmt.Errorf("--listen %s is not a loopback address, so the console needs a sign-in: add --console-htpasswd or --oidc-issuer", address)
	}
	if config.Logger == nil {
		config.Logger = zap.NewNop()
	}
	pool, err := newPool(config.DatabaseURL)
	if err != nil {
		return nil, err
	}
	s := &Server{ops: ops.New(pool), log: config.Logger, pool: pool}
	if err := s.serve(resolved, config.Access); err != nil {
		pool.Close()
		return nil, err
	}
	return s, nil
}

// A pool of its own keeps a slow page from taking a connection that a booking needs.
func newPool(databaseURL string) (*pgxpool.Pool, error) {
	config, err := store.ParseURL(databaseURL, true) // so that it works through a transaction pooler too
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.MinConns, config.MinIdleConns, config.MaxConnIdleTime = 4, 0, 0, time.Minute
	config.ConnConfig.RuntimeParams["application_name"] = "outbox-relay console"
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("make the console's pool: %w", err)
	}
	return pool, nil
}

func (s *Server) serve(address *net.TCPAddr, config access.Config) error {
	handler, err := s.handler(config)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("serve the console (--listen chooses another address): %w", err)
	}
	s.URL = "http://" + listener.Addr().String()
	s.http = &http.Server{
		Handler: handler, ErrorLog: zap.NewStdLog(s.log),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: time.Minute,
	}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the console has stopped", zap.Error(err))
		}
	}()
	return nil
}

// Close gives requests under way a moment to finish, and stops the console.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // it reports only on the listener, which Shutdown has closed
	}
	s.pool.Close()
}

//go:embed static
var static embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'; style-src 'self'"

func (s *Server) handler(config access.Config) (http.Handler, error) {
	river, err := s.riverUI()
	if err != nil {
		return nil, err
	}
	pages := http.NewServeMux()
	pages.Handle("/river/", river)
	pages.Handle("GET /{$}", s.page(s.overview))
	pages.Handle("POST /pause", s.page(s.pause))
	pages.Handle("GET /search", s.page(s.search))
	pages.Handle("GET /reservations", s.page(s.list))
	pages.Handle("GET /review", s.page(s.review))
	pages.Handle("GET /reservation", s.page(s.show))
	pages.Handle("POST /reservation", s.page(s.act))
	pages.Handle("GET /bulk", s.page(s.preview))
	pages.Handle("POST /bulk", s.page(s.apply))
	pages.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, r, http.StatusNotFound, "There is no such page.")
	})
	guarded, err := access.Guard(config, s.log, s.refuse, pages)
	if err != nil {
		return nil, err
	}

	all := http.NewServeMux()
	all.Handle("/", guarded)
	all.Handle("GET /static/{file}", http.FileServerFS(static)) // the sign-in's own pages need it
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		all.ServeHTTP(w, r.WithContext(ctx))
	}), maxBody), nil
}

// actor is how the history will name the request's user.
func actor(r *http.Request) string {
	if name := access.UserOf(r).Name; name != "" {
		return name
	}
	return "console"
}
