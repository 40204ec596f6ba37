package main

import (
	"fmt"
	"runtime/debug"

	"github.com/outbox-relay/outbox-relay/outbox/schema"
)

// release is set by the linker in a release.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Printf("outbox-relay %s (schema format %d)\n", version(), schema.Format)
	return err
}
