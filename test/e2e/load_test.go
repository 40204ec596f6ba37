package e2e

import "flag"

var full = flag.Bool("full", false, "use backlogs of 100,000 and long outages, and check rates and times too; needs an idle machine")
