package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// result is a scenario whose rows have run.
type result struct {
	scenario

	lines []row
}

// quantile interpolates between the nearest values, so an even count has the usual median.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	index, fraction := math.Modf(q * float64(len(sorted)-1))
	low := sorted[int(index)]
	return low + fraction*(sorted[min(int(index)+1, len(sorted)-1)]-low)
}

func number(value float64) string {
	printer := message.NewPrinter(language.English)
	switch {
	case value >= 100 || value == math.Trunc(value):
		return printer.Sprintf("%.0f", value)
	case value >= 10:
		return printer.Sprintf("%.1f", value)
	}
	return printer.Sprintf("%.2f", value)
}

func (f figures) String() string {
	var parts []string
	for _, one := range f {
		parts = append(parts, number(one.value)+" "+one.name)
	}
	return strings.Join(parts, ", ")
}

func (r row) quantile(column int, q float64) float64 {
	var values []float64
	for _, run := range r.runs {
		values = append(values, run[column].value)
	}
	return quantile(values, q)
}

func (r row) headline() float64 { return r.quantile(0, 0.5) }

func (r row) lowerIsBetter() bool {
	return slices.Contains([]string{medianLatency, queriesPerSecond}, r.runs[0][0].name)
}

func (r result) relayRow() (row, bool) {
	i := slices.IndexFunc(r.lines, func(line row) bool { return line.contender.name == relay })
	return r.lines[max(i, 0)], i >= 0
}

// comparison says how the relay stands against this row's peer, or against the baseline scenario.
func (r result) comparison(line row, earlier []result) string {
	ours, ran := r.relayRow()
	if line.contender.name == relay {
		for _, other := range earlier {
			if base, ok := other.relayRow(); ok && other.name == r.baseline {
				share := 100 * line.headline() / base.headline()
				return fmt.Sprintf("at %.0f%% of its rate in `%s`", share, other.name) + verdict("80%", share >= 80)
			}
		}
		return ""
	}
	if !ran || r.cases != nil {
		return ""
	}
	ratio := ours.headline() / line.headline()
	if line.lowerIsBetter() {
		ratio = 1 / ratio
	}
	text := fmt.Sprintf("%.2f×", ratio)
	if target, ok := r.targets[line.contender.name]; ok {
		text += verdict(fmt.Sprintf("%g×", target), ratio >= target)
	}
	return text
}

func verdict(target string, met bool) string {
	if met {
		return " (target " + target + ", met)"
	}
	return " (target " + target + ", **missed**)"
}

func (r result) cell(line row, column int) string {
	median := line.quantile(column, 0.5)
	text := number(median)
	if column == 0 && len(line.runs) > 1 {
		text += fmt.Sprintf(" (%s–%s)", number(line.quantile(0, 0)), number(line.quantile(0, 1)))
	}
	if limit, ok := r.limits[line.runs[0][column].name]; ok && line.contender.name == relay {
		text += verdict(number(limit), median <= limit)
	}
	return text
}

func (r row) describe() string {
	if r.contender.name == relay {
		return fmt.Sprintf("%s: concurrency %d.", r.label, r.concurrency)
	}
	return fmt.Sprintf("%s: %s.", r.label, r.tune)
}

func (r result) markdown(earlier []result) string {
	table := [][]string{{""}, {"---"}}
	for _, column := range r.lines[0].runs[0] {
		table[0], table[1] = append(table[0], column.name), append(table[1], "---:")
	}
	var comparisons []string
	for _, line := range r.lines {
		cells := []string{line.label}
		for column := range line.runs[0] {
			cells = append(cells, r.cell(line, column))
		}
		table, comparisons = append(table, cells), append(comparisons, r.comparison(line, earlier))
	}
	if strings.Join(comparisons, "") != "" {
		for i, cell := range append([]string{"outbox-relay is", "---"}, comparisons...) {
			table[i] = slices.Insert(table[i], 2, cell)
		}
	}

	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s (`%s`, runs: %d)\n\n", r.title, r.name, r.runs)
	for _, cells := range table {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	if r.cases == nil && r.labels == nil {
		for _, line := range r.lines {
			text.WriteString("\n- " + line.describe())
		}
		text.WriteString("\n")
	}
	return text.String()
}
