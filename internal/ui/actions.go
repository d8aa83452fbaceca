package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/store"
)

// target is what a button was drawn for.
type target struct {
	// Name is an object's. For a call, it is the runner's pod.
	Name string `json:"name"`
	// UID is the object's, or the call's ID. Every action needs it, so that none can reach what was not shown.
	UID types.UID `json:"uid"`
	// Digest is that of a listing.
	Digest string `json:"digest"`
	// Reason is what the person typed beside an approval.
	Reason string `json:"reason"`
}

// action does something for a person, and says what it did.
type action func(context.Context, target) (done string, err error)

const (
	maxActionBytes = 16 << 10
	actionTimeout  = 30 * time.Second
)

func (c *cluster) actions() map[string]action {
	return map[string]action{"approve": c.decide(true), "deny": c.decide(false), "end": c.endSession, "cancel": c.cancelCall, "accept": c.acceptListing}
}

func (do action) serve(w http.ResponseWriter, r *http.Request) {
	var t target
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxActionBytes)).Decode(&t); err != nil || t.Name == "" || t.UID == "" {
		http.Error(w, "The request must be JSON with a name and a uid.", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
	defer cancel()
	done, err := do(ctx, t)
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, done)
}

func (c *cluster) decide(approved bool) action {
	return func(ctx context.Context, t target) (string, error) {
		a, err := c.Decide(ctx, t.Name, t.UID, v1alpha1.Decision{Approved: approved, Reason: t.Reason})
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s: %s.", a.Spec.Call.Tool, admin.DescribePhase(a)), nil
	}
}

func (c *cluster) endSession(ctx context.Context, t target) (string, error) {
	return "The session has ended. The model is told at its next call.", c.EndSession(ctx, t.Name, t.UID)
}

func (c *cluster) cancelCall(ctx context.Context, t target) (string, error) {
	if !slices.Contains(admin.ActivePods(c.sessions.list().Value), t.Name) {
		return "", errors.New("its session has ended")
	}
	if found, err := c.Cancel(ctx, []string{t.Name}, string(t.UID)); !found {
		return "", cmp.Or(err, errors.New("it is no longer running"))
	}
	return "Stopped. The model is told that a person did it.", nil
}

func (c *cluster) acceptListing(ctx context.Context, t target) (string, error) {
	return fmt.Sprintf("Accepted %s for %s.", store.ShortDigest(t.Digest), t.Name), c.Accept(ctx, t.Name, t.UID, t.Digest)
}
