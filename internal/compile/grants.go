package compile

import (
	"cmp"
	"slices"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Served is a policy and the revision that it serves.
type Served struct {
	Policy   *v1alpha1.ToolTierPolicy
	Revision *Revision
	// Namespaces are the others that it allows.
	Namespaces []string
	Operator   snapshot.Operator
}

// Access returns who may call under the policy, and with what.
func (s Served) Access() snapshot.Access {
	access := Access(&s.Policy.Spec)
	access.Namespaces, access.Users = s.Namespaces, Users(s.Policy, s.Operator)
	if s.Policy.SharedGateway() != nil && len(access.ServiceAccountNames) > 0 {
		access.ServiceAccountNames = append(access.ServiceAccountNames, v1alpha1.SharedGatewayName(s.Policy.Name))
	}
	return access
}

// Grants returns what a runner may run, and for whom. The order of served changes nothing.
func Grants(runnerName string, served []Served) snapshot.Grants {
	policies, members := map[string][]string{}, []*Member{}
	grants := snapshot.Grants{Policies: map[string]snapshot.Access{}}
	for _, s := range served {
		access := s.Access()
		for _, member := range s.Revision.Tools {
			if run := member.Definition.Run; run == nil || run.Runner != runnerName {
				continue
			}
			if policies[member.Digest] == nil {
				members = append(members, member)
			}
			policies[member.Digest], grants.Policies[s.Policy.Name] = append(policies[member.Digest], s.Policy.Name), access
		}
	}
	slices.SortFunc(members, func(a, b *Member) int {
		return cmp.Or(cmp.Compare(a.Definition.Name, b.Definition.Name), cmp.Compare(a.Digest, b.Digest))
	})
	grants.Tools = slices.Grow(grants.Tools, len(members))
	for _, member := range members {
		grants.Tools = append(grants.Tools, snapshot.Grant{
			Policies: sortedSet(policies[member.Digest]), Needs: member.Definition.Needs(),
			Definition: member.encoded, Name: member.Definition.Name, Digest: member.Digest,
		})
	}
	return grants
}
