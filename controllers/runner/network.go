package runner

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// These specs spell out the API server's defaults, so that an object that is right compares equal.

// shapeService names all of the runner's pods in DNS. Gateways call a pod directly, and look there only while the operator is down.
func shapeService(s *corev1.Service, runner *v1alpha1.ToolRunner) {
	s.Spec = corev1.ServiceSpec{
		Type:     corev1.ServiceTypeClusterIP,
		Selector: runnerpod.Selector(runner),
		Ports: []corev1.ServicePort{{
			Name: runnerpod.PortName, Protocol: corev1.ProtocolTCP, Port: podspec.RunnerPort, TargetPort: intstr.FromString(runnerpod.PortName),
		}},
		ClusterIP: corev1.ClusterIPNone, ClusterIPs: []string{corev1.ClusterIPNone},
		SessionAffinity:       corev1.ServiceAffinityNone,
		InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		// The API server assigns these.
		IPFamilies: s.Spec.IPFamilies, IPFamilyPolicy: s.Spec.IPFamilyPolicy,
	}
}

// everyPod is needed beside address blocks, which some network plugins never match against pods.
var everyPod = networkingv1.NetworkPolicyPeer{NamespaceSelector: &metav1.LabelSelector{}}

// operatorPort is where the chart has the operator answer gateways and runners.
const operatorPort = 8444

// Istio's ambient mode brings calls through a tunnel, and gives the kubelet's probes addresses of its own.
const meshTunnelPort = 15008

var meshProbeSources = []string{"169.254.7.127/32", "fd16:9254:7127:1337:ffff:ffff:ffff:ffff/128"}

func shapeNetworkPolicy(p *networkingv1.NetworkPolicy, runner *v1alpha1.ToolRunner, metricsPort int32, operatorNamespace, issuer string) {
	agents := networkingv1.NetworkPolicyPeer{PodSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: v1alpha1.PolicyLabel, Operator: metav1.LabelSelectorOpExists}},
	}}
	// The operator asks a pod whether its session is idle.
	operator := networkingv1.NetworkPolicyPeer{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: operatorNamespace}}}
	ingress := []networkingv1.NetworkPolicyIngressRule{
		{From: []networkingv1.NetworkPolicyPeer{agents, operator}, Ports: tcp(podspec.RunnerPort, meshTunnelPort)},
		{From: addresses(meshProbeSources...), Ports: tcp(podspec.RunnerPort)},
	}
	if metricsPort != 0 {
		ingress = append(ingress, networkingv1.NetworkPolicyIngressRule{
			From: []networkingv1.NetworkPolicyPeer{everyPod}, Ports: tcp(metricsPort),
		})
	}
	p.Spec = networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: runnerpod.Selector(runner)},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     ingress,
		Egress: append([]networkingv1.NetworkPolicyEgressRule{
			// DNS may be anywhere: a node's own cache has a link-local address.
			{Ports: append([]networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolUDP), Port: new(intstr.FromInt32(53))}}, tcp(53)...)},
		}, destinations(&runner.Spec, issuer)...),
	}
	if runner.Spec.Egress != nil {
		// A runner asks the operator for approvals, and has it count calls.
		operator.PodSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": v1alpha1.OperatorName}}
		p.Spec.Egress = append(p.Spec.Egress, networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{operator}, Ports: tcp(operatorPort, meshTunnelPort)})
	}
}

// admitGuests lets in the agents of the other namespaces that the policies allow.
func admitGuests(p *networkingv1.NetworkPolicy, policies []v1alpha1.ToolTierPolicy) {
	slices.SortFunc(policies, func(a, b v1alpha1.ToolTierPolicy) int { return cmp.Compare(a.Name, b.Name) })
	callers := &p.Spec.Ingress[0]
	for _, policy := range policies {
		if allowed := policy.Spec.AllowedNamespaces; allowed != nil {
			callers.From = append(callers.From, networkingv1.NetworkPolicyPeer{
				NamespaceSelector: allowed, PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.PolicyLabel: policy.Name}},
			})
		}
	}
}

func destinations(spec *v1alpha1.ToolRunnerSpec, issuer string) []networkingv1.NetworkPolicyEgressRule {
	if spec.Egress == nil {
		// Clouds hand out the node's credentials at link-local addresses. Alibaba, Azure and Oracle
		// each have one more, and AWS and Google have IPv6 ones.
		rules := []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{
			{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32"}}},
			{IPBlock: &networkingv1.IPBlock{CIDR: "::/0", Except: []string{"fe80::/10", "fd00:ec2::/32", "fd20:ce::254/128"}}},
			everyPod,
		}}}
		if spec.ServiceAccountName != "" {
			rules = append(rules, podIdentityServers(issuer)...)
		}
		return rules
	}
	rules := spec.Egress.DeepCopy().Rules
	for _, rule := range rules {
		for i := range rule.Ports {
			rule.Ports[i].Protocol = cmp.Or(rule.Ports[i].Protocol, new(corev1.ProtocolTCP))
		}
	}
	return rules
}

// podIdentityServers give a pod the cloud credentials of its own service account.
func podIdentityServers(issuer string) []networkingv1.NetworkPolicyEgressRule {
	servers := []networkingv1.NetworkPolicyEgressRule{
		{To: addresses("169.254.170.23/32", "fd00:ec2::23/128"), Ports: tcp(80)}, // This is EKS's.
		{To: addresses("169.254.169.252/32"), Ports: tcp(987, 988)},              // This is GKE's.
	}
	// With GKE's Dataplane V2 it has the address that on other clouds gives the node's credentials.
	if strings.HasPrefix(issuer, "https://container.googleapis.com/") {
		servers = append(servers, networkingv1.NetworkPolicyEgressRule{To: addresses("169.254.169.254/32"), Ports: tcp(80, 8080)})
	}
	return servers
}

func addresses(blocks ...string) (peers []networkingv1.NetworkPolicyPeer) {
	for _, block := range blocks {
		peers = append(peers, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: block}})
	}
	return peers
}

func tcp(numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(number))})
	}
	return ports
}
