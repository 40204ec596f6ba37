package main

import (
	"strings"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// completionCmd leaves out the library's --uninstall, which does nothing.
type completionCmd struct{}

func (completionCmd) Run(cli *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(cli)
}

// answerCompletion prints the candidates and exits, if it is a shell that runs the program for them.
func answerCompletion(parser *kong.Kong) {
	var statuses []string
	for _, status := range rules.Statuses() {
		statuses = append(statuses, string(status), strings.ToLower(string(status)))
	}
	kongplete.Complete(parser, kongplete.WithPredictors(map[string]complete.Predictor{
		"status": complete.PredictSet(statuses...), "file": complete.PredictFiles("*"),
	}))
}
