package console

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of each page: light, dark and on a phone")

const patience = 2 * time.Minute

// browser is a tab in Chromium, or Chrome, from PATH. A script's error or a breach of the content
// security policy fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, it starts no other way
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	require.NoError(t, chromedp.Do(ctx), "these tests need chromium on PATH")

	var watching sync.WaitGroup
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			assert.False(t, message.IsException() || message.Source == "security", "%s", message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		watching.Wait()
	})
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b browser) open(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

func (b browser) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

// expand finds and clicks a summary in one step, since a page that refreshes itself could replace it in between.
func (b browser) expand(selector string) {
	b.t.Helper()
	require.True(b.t, b.holds(fmt.Sprintf("(s => (s.click(), s.parentNode.open))(document.querySelector(%q))", selector+" summary")))
}

func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// follow does something that loads another page, and waits for that page.
func (b browser) follow(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, step)
	require.NoError(b.t, err)
}

func (b browser) press(selector string) {
	b.t.Helper()
	b.follow(chromedp.Click(chromedp.CSS(selector)))
}

// sees waits until the element shows each text.
func (b browser) sees(selector string, texts ...string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector)))
		require.NoError(t, err)
		for _, text := range texts {
			assert.Contains(t, shown, text)
		}
	}, patience, 50*time.Millisecond)
}

func (b browser) holds(expression string) bool {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
	require.NoError(b.t, err)
	return value
}

// look checks that the page fits a phone and that no markup from outside became an element.
func (b browser) look(name string) {
	b.t.Helper()
	assert.True(b.t, b.holds(`!document.querySelector("#injected")`), name)
	b.do(chromedp.EmulateViewport(375, 700))
	assert.True(b.t, b.holds("document.documentElement.scrollWidth <= innerWidth"), "%s is too wide for a phone", name)
	b.photograph(name+"-phone", "light")
	b.do(chromedp.EmulateViewport(1280, 720))
	b.photograph(name+"-dark", "dark")
	b.photograph(name, "light")
}

func (b browser) photograph(name, scheme string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.t, err)
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
