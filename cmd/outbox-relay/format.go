package main

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// age says how long before now a time was, or "-" for the zero time.
func age(then, now time.Time) string {
	switch {
	case then.IsZero():
		return "-"
	case now.Sub(then) < time.Second:
		return "0 seconds"
	}
	return strings.TrimSpace(humanize.RelTime(then, now, "", ""))
}

// timestamp is empty for the zero time.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

func comma(n int) string { return humanize.Comma(int64(n)) }

func quantity(n int64, estimated bool) string {
	if estimated {
		return "~" + humanize.Comma(n)
	}
	return humanize.Comma(n)
}
