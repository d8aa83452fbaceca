package tier

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// fillAndList is fill for a view that has discover_tools, where a tool that would be hidden can be listed.
//
// If there is room to name every tool, the names come before the stubs of Medium and Low tools, since a model can
// search only for what it knows of. Otherwise they get the room that the stubs leave.
func (f *fitter) fillAndList(room Size) []outcome {
	if outcomes := f.fill(room, catalog.Stub); !slices.ContainsFunc(outcomes, outcome.hiddenByLimit) {
		return outcomes
	}
	medium := slices.Index(catalog.Priorities(), catalog.Medium)
	s, reached := f.fillProtected(room, catalog.Stub)
	total := s.room
	reached = s.admit(f.others[:medium], reached, total)
	namesAll := s.hasRoomForEveryName()
	if namesAll {
		s.list()
	}
	s.admit(f.others[medium:], reached, total)
	if !namesAll {
		s.list()
	}
	s.raise(f.others, room)
	return s.outcomes
}

// names is the room that a unit takes when it is listed.
func (f *fitter) names(u *unit) (size Size) {
	for _, i := range u.tools {
		size = size.Plus(Size{Tokens: f.Tools[i].NameTokens, Bytes: len(f.Tools[i].Name) + len(catalog.NameSeparator)})
	}
	return size
}

// hiddenUnits returns the units that could be listed, the most important first.
func (s *attempt) hiddenUnits() (units []*unit) {
	for _, rank := range slices.Concat(s.protected, s.others, s.listed) {
		for _, u := range rank.units {
			if s.levelOf(u) == catalog.Hidden {
				units = append(units, u)
			}
		}
	}
	return units
}

func (s *attempt) hasRoomForEveryName() bool {
	size := s.Gateway.Listing
	for _, u := range s.hiddenUnits() {
		size = size.Plus(s.names(u))
	}
	return size.exceeds(s.room) == noLimit
}

// list lists each hidden unit that fits. The first one pays for the words around the names.
func (s *attempt) list() {
	frame := s.Gateway.Listing
	for _, u := range s.hiddenUnits() {
		size := frame.Plus(s.names(u))
		if exceeded := size.exceeds(s.room); exceeded == noLimit {
			s.room, frame = s.room.minus(size), Size{}
			for _, i := range u.tools {
				s.outcomes[i].level = catalog.Listed
			}
		} else if s.rules[u.tools[0]].level == catalog.Listed {
			s.place(u, exceeded)
		}
	}
}
