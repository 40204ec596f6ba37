package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Each makes its shell run the program with COMP_LINE set. The library's own installer serves only
// the login shell.
var completionHooks = map[string]string{
	"bash": "complete -C outbox-relay outbox-relay",
	"zsh":  "autoload -Uz bashcompinit && bashcompinit && complete -C outbox-relay outbox-relay",
	"fish": "complete -c outbox-relay -f -a '(env COMP_LINE=(commandline -cp) outbox-relay)'",
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCmd) Run() error {
	_, err := fmt.Println(completionHooks[c.Shell])
	return err
}

// answerCompletion prints the candidates and exits, if it is a shell that runs the program for them.
func answerCompletion(parser *kong.Kong) {
	var statuses, reviews []string
	for _, status := range rules.Statuses() {
		statuses = append(statuses, strings.ToLower(string(status)))
	}
	for _, review := range rules.Reviews() {
		reviews = append(reviews, string(review))
	}
	kongplete.Complete(parser, kongplete.WithPredictors(map[string]complete.Predictor{
		"status": complete.PredictSet(statuses...), "review": complete.PredictSet(reviews...), "file": complete.PredictFiles("*"),
	}))
}
