package relaytest

import (
	"context"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/outbox-relay/outbox-relay/relay"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

// Relay is a replica that runs inside the test.
type Relay struct {
	*relay.Relay
	// Logs has its warnings and errors. The last of them are shown if the test fails.
	Logs *observer.ObservedLogs
	// Stop does what SIGTERM does, and returns when the replica has stopped.
	Stop func()
}

// Options returns the options of a relay for all the providers, with a pool of 4 connections.
func (w *World) Options() relay.Options {
	w.t.Helper()
	routes, err := config.Parse("relay.yaml", []byte(w.YAML()))
	require.NoError(w.t, err)
	return relay.Options{DatabaseURL: w.RelayURL, Routes: routes, Connections: 4}
}

// StartRelay starts a replica with Options, after any changes to them, and waits until it is ready.
func (w *World) StartRelay(changes ...func(*relay.Options)) *Relay {
	w.t.Helper()
	core, logs := observer.New(zapcore.WarnLevel)
	options := w.Options()
	options.Logger = zap.New(core)
	for _, change := range changes {
		change(&options)
	}
	replica, err := relay.New(w.t.Context(), options)
	require.NoError(w.t, err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(w.t, replica.Run(ctx)) })
	r := &Relay{Relay: replica, Logs: logs, Stop: sync.OnceFunc(func() {
		cancel()
		running.Wait()
		replica.Close()
	})}
	w.t.Cleanup(func() {
		for _, p := range w.providers {
			p.Release()
		}
		r.Stop()
		if entries := logs.All(); w.t.Failed() {
			for _, entry := range entries[max(0, len(entries)-logLinesShown):] {
				w.t.Log(entry.Time.Format("15:04:05.000"), entry.Message, entry.ContextMap())
			}
		}
	})
	w.Await("the relay is ready", replica.Ready)
	return r
}

const logLinesShown = 25
