package store

import (
	"regexp"
	"strings"
)

// statement is one of the service's own, cut where more WITH queries can be added.
type statement struct {
	recursive string // the keyword, if it has it
	with      string // its WITH queries
	body      string // what follows them
	returning bool
}

// splitStatements cuts a script at its semicolons. It judges no syntax: Postgres does.
func splitStatements(script string) (statements []statement) {
	for code := range strings.SplitAfterSeq(codeOf(script), ";") {
		text := script[:len(code)]
		script = script[len(code):]
		if code = strings.TrimRight(code, "; \t\r\n"); code != "" {
			statements = append(statements, cutStatement(text[:len(code)], code))
		}
	}
	return statements
}

var (
	leadingWith = regexp.MustCompile(`(?i)^\s*with\b(\s+recursive\b)?`)
	bodyOrParen = regexp.MustCompile(`(?i)[()]|\b(?:select|insert|update|delete|merge|values|table)\b`)
	returning   = regexp.MustCompile(`(?i)\breturning\b`)
)

func cutStatement(text, code string) statement {
	s := statement{body: text, returning: returning.MatchString(code)}
	with := leadingWith.FindStringSubmatch(code)
	if with == nil {
		return s
	}
	text, code = text[len(with[0]):], code[len(with[0]):]
	depth := 0
	for _, at := range bodyOrParen.FindAllStringIndex(code, -1) {
		before := strings.TrimSpace(code[:at[0]])
		switch token := code[at[0]]; {
		case token == ')':
			depth--
		case depth == 0 && before != "" && !strings.HasSuffix(before, ",") && (token != '(' || strings.HasSuffix(before, ")")):
			s.recursive, s.with, s.body = with[1], text[:at[0]], text[at[0]:]
			return s
		case token == '(':
			depth++
		}
	}
	return s
}

// A name is matched whole, so that an E or a $ inside it starts nothing.
var lexeme = regexp.MustCompile(`^(?s:--[^\r\n]*|[Ee]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?:[\pL_][\pL\d_]*)?\$|[\pL_][\pL\d_$]*|.)`)

// codeOf returns SQL of the same length, with comments made spaces and quoted text made "?".
func codeOf(sql string) string {
	var code strings.Builder
	for sql != "" {
		token := lexeme.FindString(sql)
		switch {
		case strings.HasPrefix(sql, "/*"):
			token = strings.Repeat(" ", commentLength(sql))
		case strings.HasPrefix(token, "--"):
			token = strings.Repeat(" ", len(token))
		case len(token) > 1 && token[0] == '$':
			quoted, _, _ := strings.Cut(sql[len(token):], token)
			token = strings.Repeat("?", min(len(sql), len(quoted)+2*len(token)))
		case strings.ContainsAny(token, `'"`):
			token = strings.Repeat("?", len(token))
		}
		if token == "" { // a comment that never ends is left for Postgres to refuse
			token = strings.Repeat("?", len(sql))
		}
		code.WriteString(token)
		sql = sql[len(token):]
	}
	return code.String()
}

// commentLength measures the block comment that starts sql, with those nested in it. It is zero if that never ends.
func commentLength(sql string) int {
	for i, depth := 0, 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}
