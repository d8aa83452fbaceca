package runner

import (
	"net/netip"
	"slices"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// admits reads a rule as a network plugin would, for a TCP peer that is not a pod.
func admits(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort, peer netip.AddrPort) bool {
	within := func(block string) bool { return netip.MustParsePrefix(block).Contains(peer.Addr()) }
	return (len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntValue() == int(peer.Port()) })) &&
		(len(peers) == 0 || slices.ContainsFunc(peers, func(p networkingv1.NetworkPolicyPeer) bool {
			return p.IPBlock != nil && within(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, within)
		}))
}

func TestOnlyAnAccountsOwnCloudIdentityCanBeReached(t *testing.T) {
	const eks, gke = "https://oidc.eks.eu-west-1.amazonaws.com/id/1", "https://container.googleapis.com/v1/projects/p/locations/l/clusters/c"
	always := []string{"203.0.113.7:443", "[2001:db8::1]:443", "168.63.129.16:53"}
	identity := []string{"169.254.170.23:80", "[fd00:ec2::23]:80", "169.254.169.252:988"}
	nodes := []string{"169.254.169.254:80", "[fd00:ec2::254]:80", "[fd20:ce::254]:80", "100.100.100.200:80", "168.63.129.16:80", "168.63.129.16:32526", "192.0.0.192:80"}
	for _, c := range []struct {
		issuer, account string
		want            []string
	}{
		{eks, "", always},
		{gke, "", always},
		{eks, "deployer", slices.Concat(always, identity)},
		{gke, "deployer", slices.Concat(always, identity, nodes[:1])},
	} {
		var policy networkingv1.NetworkPolicy
		shapeNetworkPolicy(&policy, &v1alpha1.ToolRunner{Spec: v1alpha1.ToolRunnerSpec{ServiceAccountName: c.account}}, 0, "system", c.issuer)
		reached := slices.DeleteFunc(slices.Concat(always, identity, nodes), func(address string) bool {
			return !slices.ContainsFunc(policy.Spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool {
				return admits(r.To, r.Ports, netip.MustParseAddrPort(address))
			})
		})
		if !slices.Equal(reached, c.want) {
			t.Errorf("the account %q under %s reaches %v, want %v", c.account, c.issuer, reached, c.want)
		}
	}
}

func TestAnAmbientMeshCanReachARunner(t *testing.T) {
	var policy networkingv1.NetworkPolicy
	shapeNetworkPolicy(&policy, &v1alpha1.ToolRunner{}, 0, "system", "")
	if tunnel := policy.Spec.Ingress[0].Ports[1].Port.IntValue(); tunnel != 15008 {
		t.Errorf("agents may also use port %d, want the tunnel's", tunnel)
	}
	for peer, want := range map[string]bool{"169.254.7.127:7421": true, "169.254.7.127:8000": false, "203.0.113.7:7421": false} {
		if got := slices.ContainsFunc(policy.Spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool {
			return admits(r.From, r.Ports, netip.MustParseAddrPort(peer))
		}); got != want {
			t.Errorf("%s is let in: %v, want %v", peer, got, want)
		}
	}
}
