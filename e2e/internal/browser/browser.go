// Package browser opens pages in headless Chromium, which reaches nothing but loopback.
package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"shoal/e2e/internal/proc"
)

// startPatience lets two browsers load at once from a cold disk, on a busy machine.
const startPatience = 4 * proc.Patience

// Page is the one tab of a browser.
type Page struct {
	t   testing.TB
	ctx context.Context //nolint:containedctx // it is how chromedp names a tab

	mu     sync.Mutex
	faults []string
}

// Open starts a browser for the length of a test, or calls proc.Missing. An exception
// in a script, or a breach of a page's security policy, fails the test.
func Open(t testing.TB) *Page {
	t.Helper()
	allocator, stop := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(proc.Tool(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1400, 1000),
		chromedp.StartTimeout(startPatience), chromedp.WSURLReadTimeout(startPatience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	p := &Page{t: t}
	var closeTab context.CancelFunc
	p.ctx, closeTab = chromedp.NewContext(allocator, chromedp.WithListener(p.hear))
	t.Cleanup(func() {
		closeTab()
		stop()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, fault := range slices.Compact(p.faults) {
			t.Errorf("in the browser: %s", fault)
		}
	})
	return p
}

func (p *Page) hear(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			p.faults = append(p.faults, e.Entry.Text)
		}
	}
}

// Do ends the test if a step fails.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// Text returns the value of a JavaScript expression that gives a string.
func (p *Page) Text(expression string) string {
	p.t.Helper()
	return eval[string](p, expression)
}

// Until waits until a JavaScript expression is true.
func (p *Page) Until(expression string) {
	p.t.Helper()
	proc.Eventually(p.t, "the page changes", func() error { return p.Holds(expression) })
}

// Holds returns an error unless a JavaScript expression is true.
func (p *Page) Holds(expression string) error {
	if !eval[bool](p, "Boolean("+expression+")") {
		return fmt.Errorf("on the page it is not so that %s", expression)
	}
	return nil
}

func eval[T any](p *Page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Await waits until one element that matches a selector has all of some texts.
func (p *Page) Await(selector string, texts ...string) {
	p.t.Helper()
	proc.Eventually(p.t, fmt.Sprintf("%s shows %q", selector, texts), func() error {
		shown := eval[[]string](p, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector))
		if slices.ContainsFunc(shown, func(all string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) })
		}) {
			return nil
		}
		return fmt.Errorf("it shows %q", shown)
	})
}
