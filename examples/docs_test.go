package examples_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCodeInTheManualIsTheExamplesCode(t *testing.T) {
	page := read(t, "../docs/languages.md")
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples string
	for _, link := range regexp.MustCompile(`\(\.\./examples/(.+?)\)`).FindAllStringSubmatch(page, -1) {
		examples += squeeze(read(t, link[1]))
	}
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.Contains(t, examples, squeeze(block[1]))
	}
}
