package browser

import (
	"fmt"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Eval returns the value of a JavaScript expression as text, or else its exception. A promise is waited for.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	r := p.send("Runtime.evaluate", `{"expression": %q, "awaitPromise": true}`, "Promise.resolve("+expression+").then(String)").Result
	return r.Value + r.Description
}

// Want checks an expression's value now.
func (p *Page) Want(expression, want string) {
	p.t.Helper()
	if got := p.Eval(expression); got != want {
		p.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// Await waits until an expression has a value.
func (p *Page) Await(expression, want string) {
	p.t.Helper()
	p.await(func() error {
		if got := p.Eval(expression); got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return nil
	})
}

func (p *Page) await(check func() error) {
	p.t.Helper()
	if err := testkit.Await(p.t.Context(), 20*time.Millisecond, check); err != nil {
		p.t.Fatalf("%v\nThe page had the problems %q, and read: %.6000q", err, p.Problems, p.Eval(`(document.querySelector("dialog[open]") ?? document.body).innerText`))
	}
}

// Find is an expression for the first element that matches a selector and holds each of the texts.
func Find(selector string, texts ...string) string {
	var holds strings.Builder
	for _, text := range texts {
		fmt.Fprintf(&holds, " && e.innerText.includes(%q)", text)
	}
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility({visibilityProperty: true})%s)", selector, &holds)
}

// Shows waits until an element that matches a selector can be seen, with each of the texts.
func (p *Page) Shows(selector string, texts ...string) {
	p.t.Helper()
	p.Await("!!"+Find(selector, texts...), "true")
}

// Lacks waits until there is no such element.
func (p *Page) Lacks(selector string, texts ...string) {
	p.t.Helper()
	p.Await("!!"+Find(selector, texts...), "false")
}

// Focus waits for the element that an expression gives, and moves the focus to it.
func (p *Page) Focus(element string) {
	p.t.Helper()
	p.Await("(e => (e.focus(), document.activeElement === e))("+element+")", "true")
}

// Activate presses Enter on the element that an expression gives.
func (p *Page) Activate(element string) {
	p.t.Helper()
	p.Focus(element)
	p.Press("Enter")
}

// Click clicks the middle of the element that an expression gives, with the mouse.
func (p *Page) Click(element string) {
	p.t.Helper()
	p.Await("!!"+element, "true")
	point := p.Eval(`(e => (e.scrollIntoView({block: "nearest"}), (r => '"x": ' + (r.x + r.width / 2) + ', "y": ' + (r.y + r.height / 2))(e.getBoundingClientRect())))(` + element + ")")
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.send("Input.dispatchMouseEvent", `{"type": %q, "button": "left", "clickCount": 1, %s}`, kind, point)
	}
}

// Choose picks the first option that holds a text, in the list that a selector matches.
func (p *Page) Choose(selector, text string) {
	p.t.Helper()
	p.Await(fmt.Sprintf(`(list => {
		[...list.options].find(option => option.text.includes(%q)).selected = true;
		return list.dispatchEvent(new Event("input", {bubbles: true}));
	})(%s)`, text, Find(selector)), "true")
}

var keyCodes = map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowDown": 40}

// Press presses keys: characters, or those of keyCodes.
func (p *Page) Press(keys ...string) {
	p.t.Helper()
	for _, key := range keys {
		text := key
		if key == "Enter" {
			text = "\r"
		} else if keyCodes[key] != 0 {
			text = ""
		}
		for _, kind := range []string{"keyDown", "keyUp"} {
			p.send("Input.dispatchKeyEvent", `{"type": %q, "key": %q, "text": %q, "windowsVirtualKeyCode": %d}`, kind, key, text, keyCodes[key])
		}
	}
}

// Type presses each character of a text.
func (p *Page) Type(text string) {
	p.t.Helper()
	p.Press(strings.Split(text, "")...)
}
