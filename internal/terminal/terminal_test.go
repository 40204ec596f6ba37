package terminal_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/terminal"
)

func TestOnlyWhatCouldMisleadIsEscaped(t *testing.T) {
	for text, want := range map[string]string{
		"o-1 café 予約 שלום 🏨": "o-1 café 予約 שלום 🏨",
		"\x1b[2J\u009b\x7f":  `\u001b[2J\u009b\u007f`,
		"a\r\n\tb\u2028":     `a\u000d\u000a\u0009b\u2028`,
		"\u202e\u2066\u200b": `\u202e\u2066\u200b`,
		"\U000e0041":         `\udb40\udc41`,
		"\x9b\xff":           "\ufffd\ufffd",
	} {
		require.Equal(t, want, terminal.Text(text))
	}
}

func TestJSONHoldsNoControlCharacterAndLosesNothing(t *testing.T) {
	var every strings.Builder
	for r := range rune(unicode.MaxRune) {
		if utf8.ValidRune(r) && (r < 0x20000 || r%97 == 0) {
			every.WriteRune(r)
		}
	}
	var out bytes.Buffer
	require.NoError(t, terminal.JSON(&out).Encode(every.String()))
	require.Equal(t, -1, bytes.IndexFunc(bytes.TrimSuffix(out.Bytes(), []byte("\n")), func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
	}))
	var back string
	require.NoError(t, json.Unmarshal(out.Bytes(), &back))
	require.Zero(t, strings.Compare(every.String(), back))
}

func TestACellCannotForgeAColumnOrRow(t *testing.T) {
	var out bytes.Buffer
	table := terminal.NewTable(&out)
	table.Row("KEY", "STATUS")
	table.Row("a\tCONFIRMED\nb", "UNKNOWN")
	require.NoError(t, table.Flush())
	require.Equal(t, "KEY                      STATUS\n"+`a\u0009CONFIRMED\u000ab  UNKNOWN`+"\n", out.String())
}
