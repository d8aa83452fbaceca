package runner

import (
	"cmp"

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

func shapeNetworkPolicy(p *networkingv1.NetworkPolicy, runner *v1alpha1.ToolRunner, metricsPort int32, operatorNamespace string) {
	agents := networkingv1.NetworkPolicyPeer{PodSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: v1alpha1.PolicyLabel, Operator: metav1.LabelSelectorOpExists}},
	}}
	// The operator asks a pod whether its session is idle.
	operator := networkingv1.NetworkPolicyPeer{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: operatorNamespace}}}
	ingress := []networkingv1.NetworkPolicyIngressRule{
		{From: []networkingv1.NetworkPolicyPeer{agents, operator}, Ports: ports(podspec.RunnerPort, corev1.ProtocolTCP)},
	}
	if metricsPort != 0 {
		ingress = append(ingress, networkingv1.NetworkPolicyIngressRule{
			From: []networkingv1.NetworkPolicyPeer{everyPod}, Ports: ports(metricsPort, corev1.ProtocolTCP),
		})
	}
	p.Spec = networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: runnerpod.Selector(runner)},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     ingress,
		Egress: append([]networkingv1.NetworkPolicyEgressRule{
			// DNS may be anywhere: a node's own cache has a link-local address.
			{Ports: ports(53, corev1.ProtocolUDP, corev1.ProtocolTCP)},
		}, destinations(runner.Spec.Egress)...),
	}
}

func destinations(egress *v1alpha1.Egress) []networkingv1.NetworkPolicyEgressRule {
	if egress == nil {
		// Clouds hand out the node's credentials at link-local addresses, and AWS also within fd00:ec2::/32.
		return []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{
			{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"169.254.0.0/16"}}},
			{IPBlock: &networkingv1.IPBlock{CIDR: "::/0", Except: []string{"fe80::/10", "fd00:ec2::/32"}}},
			everyPod,
		}}}
	}
	rules := egress.DeepCopy().Rules
	for _, rule := range rules {
		for i := range rule.Ports {
			rule.Ports[i].Protocol = cmp.Or(rule.Ports[i].Protocol, new(corev1.ProtocolTCP))
		}
	}
	return rules
}

func ports(number int32, protocols ...corev1.Protocol) []networkingv1.NetworkPolicyPort {
	all := make([]networkingv1.NetworkPolicyPort, len(protocols))
	for i, protocol := range protocols {
		all[i] = networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))}
	}
	return all
}
