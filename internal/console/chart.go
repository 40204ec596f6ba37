package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/outbox-relay/outbox-relay/internal/ops"
)

// chart is drawn in a box that is one unit wide for each period and 100 high.
type chart struct {
	Title, Summary string
	Top, Middle    string // the scale's labels
	From, To       string
	Paths          []path
	Tips           []string // one for each period
}

type path struct{ Class, Data string }

func newChart(title string, periods []ops.Period) chart {
	const clock = "15:04"
	c := chart{Title: title, From: periods[0].Start.UTC().Format(clock) + " UTC", To: "now"}
	for _, p := range periods {
		c.Tips = append(c.Tips, p.Start.UTC().Format(clock)+" UTC: ")
	}
	return c
}

// throughputChart stacks each period's outcomes.
func throughputChart(title string, periods []ops.Period) chart {
	c := newChart(title, periods)
	var total, most int64
	for _, p := range periods {
		total += p.Confirmed + p.Rejected + p.Cancelled
		most = max(most, p.Confirmed+p.Rejected+p.Cancelled)
	}
	top := roundUp(float64(most))
	c.Summary = humanize.Comma(total) + " in all"
	c.Top, c.Middle = humanize.SIWithDigits(top, 1, ""), humanize.SIWithDigits(top/2, 1, "")

	c.Paths = []path{{Class: "CONFIRMED"}, {Class: "REJECTED"}, {Class: "CANCELLED"}}
	for x, p := range periods {
		y := 100.0
		for i, count := range []int64{p.Confirmed, p.Rejected, p.Cancelled} {
			if count > 0 {
				height := 100 * float64(count) / top
				c.Paths[i].Data += fmt.Sprintf("M%d.12 %.2fh.76v-%.2fh-.76z", x, y, height)
				y -= height
			}
		}
		c.Tips[x] += fmt.Sprintf("%d confirmed, %d rejected, %d cancelled", p.Confirmed, p.Rejected, p.Cancelled)
	}
	return c
}

// latencyChart draws each period's mean, and leaves a gap where nothing was answered.
func latencyChart(periods []ops.Period) chart {
	c := newChart("Time to an answer", periods)
	var answered, total, most float64
	for _, p := range periods {
		count := float64(p.Confirmed + p.Rejected)
		answered, total, most = answered+count, total+count*p.MeanSeconds, max(most, p.MeanSeconds)
	}
	seconds := func(s float64) string { return duration(time.Duration(math.Round(s*1000)) * time.Millisecond) }
	top := roundUp(most*1000) / 1000
	c.Summary = "no answers"
	if answered > 0 {
		c.Summary, c.Top, c.Middle = "mean "+seconds(total/answered), seconds(top), seconds(top/2)
	}

	var line strings.Builder
	command := 'M'
	for x, p := range periods {
		if p.Confirmed+p.Rejected == 0 {
			command = 'M'
			c.Tips[x] += "no answers"
			continue
		}
		fmt.Fprintf(&line, "%c%d.3 %.2fh.4", command, x, 100-100*p.MeanSeconds/top)
		command = 'L'
		c.Tips[x] += "mean " + seconds(p.MeanSeconds)
	}
	c.Paths = []path{{"line", line.String()}}
	return c
}

// roundUp returns a round number, at least 2, that is no less than value and has a round half.
func roundUp(value float64) float64 {
	for scale := 1.0; ; scale *= 10 {
		for _, digit := range []float64{2, 4, 6, 10} {
			if digit*scale >= value {
				return digit * scale
			}
		}
	}
}
