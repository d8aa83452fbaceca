package call

import (
	"slices"
	"testing"
)

func TestARelayJoinsWaitingOutputAndKeepsItsOrder(t *testing.T) {
	var got []Event
	busy, release := make(chan struct{}, 8), make(chan struct{})
	relay := NewRelay(func(event Event) {
		busy <- struct{}{}
		<-release
		got = append(got, event)
	})
	relay.Add(Event{Stream: Stdout, Output: "a"})
	<-busy
	for _, event := range []Event{
		{Stream: Stdout, Output: "b"}, {Stream: Stdout, Output: "c"}, {Stream: Stderr, Output: "d"}, {Stream: Stderr, Output: "e", Omitted: 7}, {Progress: 1}, {Progress: 2},
	} {
		relay.Add(event)
	}
	close(release)
	relay.Wait()
	want := []Event{
		{Stream: Stdout, Output: "a"}, {Stream: Stdout, Output: "bc"}, {Stream: Stderr, Output: "d"}, {Stream: Stderr, Output: "e", Omitted: 7}, {Progress: 1}, {Progress: 2},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
