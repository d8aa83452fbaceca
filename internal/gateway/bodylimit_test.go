package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
)

func TestAUserPastTheirShareOfMemoryHoldsUpNobodyForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := newBodyLimit()
		admit := func(user string) (context.Context, func()) {
			return limit.admit(call.WithUser(t.Context(), call.User{ID: user}), httptest.NewRecorder(), &http.Request{ContentLength: mcp.MaxMessageBytes})
		}
		first, releaseFirst := admit("ada")
		second, _ := admit("ada")
		third, releaseThird := admit("ada")
		if isOverLimit(first) || isOverLimit(second) || !isOverLimit(third) {
			t.Fatal("a user's share is not two of the largest requests")
		}
		if other, _ := admit("bob"); isOverLimit(other) {
			t.Error("another user is refused")
		}
		time.Sleep(overflowTimeout + time.Second)
		if third.Err() == nil || first.Err() != nil {
			t.Errorf("the request over the limit has ended with %v, and one within it with %v", third.Err(), first.Err())
		}
		releaseThird()
		releaseFirst()
		if again, _ := admit("ada"); isOverLimit(again) {
			t.Error("the share did not come back")
		}
	})
}
