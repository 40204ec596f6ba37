package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws each comparison's headline as bars, with a whisker from the lowest run to the highest.
func chart(results []result) string {
	const width, labelWidth, barWidth, lineHeight = 760, 250, 420, 24
	var body strings.Builder
	y := 8
	for _, r := range results {
		if r.cases != nil || len(r.lines) < 2 {
			continue
		}
		y += lineHeight
		unit := r.lines[0].runs[0][0].name
		if r.lines[0].lowerIsBetter() {
			unit += "; lower is better"
		}
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s (%s)</text>`+"\n",
			y, html.EscapeString(r.title), html.EscapeString(unit))
		var longest float64
		for _, line := range r.lines {
			longest = max(longest, line.quantile(0, 1))
		}
		length := func(value float64) float64 { return barWidth * max(value, 0) / longest }
		for _, line := range r.lines {
			y += lineHeight
			colour := "#a8b0ba"
			if line.contender.name == relay {
				colour = "#1f6feb"
			}
			low, high := labelWidth+length(line.quantile(0, 0)), labelWidth+length(line.quantile(0, 1))
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y, html.EscapeString(line.label))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`, labelWidth, y-13, length(line.headline()), colour)
			fmt.Fprintf(&body, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, low, y-5, high)
			fmt.Fprintf(&body, `<text x="%.1f" y="%d">%s</text>`+"\n", high+6, y, number(line.headline()))
		}
		y += lineHeight / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>outbox-relay beside its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, width, y+8, body.String())
}
