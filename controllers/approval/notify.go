package approval

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/outbound"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/rules"
)

// maxShownBytes keeps a message within the 4,000 characters past which Slack splits one, and with it the block of code.
const maxShownBytes = 2500

var webhooks = &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// notify returns errors that never quote the URL, which is all that it takes to post.
func (o *operator) notify(ctx context.Context, policy *v1alpha1.ToolTierPolicy, a *v1alpha1.ToolApproval) (err error) {
	target := policy.Spec.Approvals.Notify
	address := target.URL
	if target.SecretKeyRef != nil {
		if address, err = outbound.ReadSecret(ctx, o.live, policy.Namespace, target.SecretKeyRef); err != nil {
			return err
		}
	}
	if err := o.NotifyHosts.Check(address, "the chart's approvals.notifyHosts"); err != nil {
		return err
	}
	body, _ := json.Marshal(struct { // Strings always encode.
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: message(a, policy.Spec.Audit.Redact)})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the address is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := webhooks.Do(request)
	if failure, failed := errors.AsType[*url.Error](err); failed {
		return fmt.Errorf("cannot reach %s: %w", request.URL.Host, failure.Err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answered HTTP %d", request.URL.Host, response.StatusCode)
	}
	return nil
}

// inert keeps text from being a mention or a link, and from ending its block of code. A backtick can only be in a JSON string, where this escape means the same.
var inert = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", `\u0060`)

// message is in Slack's markup. All that a model or an agent chose is inside code.
func message(a *v1alpha1.ToolApproval, redact []string) string {
	const fence = "```"
	c := a.Spec.Call
	arguments := "The arguments are too long to show here."
	if parsed, err := schema.Parse([]byte(c.Arguments)); err == nil {
		if text := inert.Replace(rules.Canonical(rules.Redact(parsed, redact))); len(text) <= maxShownBytes {
			arguments = text
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "A call of `%s` needs approval, by the rule `%s`. %s\n", inert.Replace(c.Tool), inert.Replace(c.Rule), inert.Replace(c.Message))
	pod := c.Pod
	if !strings.Contains(pod, "/") {
		pod = a.Namespace + "/" + pod
	}
	if c.User != "" {
		fmt.Fprintf(&text, "It is made for the user `%s`.\n", inert.Replace(c.User))
	}
	fmt.Fprintf(&text, "It is from the pod `%s`, with the account `%s`, in the session `%s`.\n", pod, c.ServiceAccountName, cmp.Or(c.Session, "(its own)"))
	fmt.Fprintf(&text, "%s\n%s\n%[1]s\n", fence, arguments)
	fmt.Fprintf(&text, "Read it whole with `toolcrib approvals %s -n %s`, and approve or deny it by %s.", a.Name, a.Namespace, a.Spec.ExpiresAt.UTC().Format("2006-01-02 15:04 MST"))
	return text.String()
}
