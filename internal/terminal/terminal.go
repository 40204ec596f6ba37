// Package terminal prints text that came from services and providers. A character that could move
// the cursor, reorder the line or hide itself is written as \uXXXX, which JSON reads back unchanged.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// Text makes a value safe to print within one line.
func Text(value string) string { return escape(value, "") }

func escape(text, keep string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text { // a byte that is not UTF-8 becomes U+FFFD
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// Writer passes on text that is already laid out: it escapes as Text does, but keeps newlines and
// tabs. Each write must hold whole characters.
type Writer struct{ To io.Writer }

func (w Writer) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.To, escape(string(text), "\n\t")); err != nil {
		return 0, err
	}
	return len(text), nil
}

// JSON returns an encoder whose output is safe to print and loses nothing.
func JSON(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(Writer{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// Table aligns rows in columns.
type Table struct{ columns *tabwriter.Writer }

// NewTable returns a table that writes to w when it is flushed.
func NewTable(w io.Writer) Table {
	return Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
}

// Row adds a line. One with a single cell stands outside the columns, and ends them.
func (t Table) Row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = Text(cell)
	}
	_, _ = io.WriteString(t.columns, strings.Join(safe, "\t")+"\n") // Flush meets the same error
}

// Flush writes the rows so far.
func (t Table) Flush() error {
	if err := t.columns.Flush(); err != nil {
		return fmt.Errorf("print: %w", err)
	}
	return nil
}
