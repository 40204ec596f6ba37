// Package docs checks the manual's samples and links, and runs the README and the deployment files.
package docs

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/outbox-relay/outbox-relay/internal/relaytest"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

const root = "../.."

// page is a Markdown file, named from the root.
type page struct {
	name                  string
	blocks                map[string][]string // by language
	spans, links, anchors []string
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(content)
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, name string) page {
	t.Helper()
	p, source := page{name: name, blocks: map[string][]string{}}, []byte(read(t, name))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			language := string(node.Language(source))
			p.blocks[language] = append(p.blocks[language], string(node.Lines().Value(source)))
		case *ast.CodeSpan:
			var span strings.Builder
			for line := node.FirstChild(); line != nil; line = line.NextSibling() {
				span.WriteString(strings.ReplaceAll(string(line.(*ast.Text).Value(source)), "\n", " "))
			}
			p.spans = append(p.spans, span.String())
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			title := notInAnchors.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(title, " ", "-"))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func manual(t *testing.T) (pages []page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		files, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			pages = append(pages, readPage(t, strings.TrimPrefix(file, root+"/")))
		}
	}
	return pages
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		for _, link := range p.links {
			address, err := url.Parse(link)
			require.NoError(t, err, p.name)
			if address.IsAbs() {
				continue
			}
			target := p.name
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(p.name), address.Path)
			}
			_, err = os.Stat(filepath.Join(root, target))
			if assert.NoError(t, err, p.name) && address.Fragment != "" {
				assert.Contains(t, readPage(t, target).anchors, address.Fragment, "%s links to %s", p.name, link)
			}
		}
	}
}

func TestTheREADMELeadsToEveryPage(t *testing.T) {
	t.Parallel()
	links := append([]string{"README.md"}, readPage(t, "README.md").links...)
	for _, p := range manual(t) {
		assert.Contains(t, links, p.name)
	}
}
