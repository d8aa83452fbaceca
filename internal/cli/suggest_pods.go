package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/store/owned"
	"github.com/toolcrib/toolcrib/internal/usage"
)

const (
	podLogsAtOnce = 8
	podLogTimeout = 2 * time.Minute
)

// podLog is one run of a pod's gateway.
type podLog struct {
	pod      string
	previous bool
}

// readPodLogs reads the gateway's log in each of a policy's pods, finished ones
// too. It returns the logs that it could not read, and fails if that is most of them.
func readPodLogs(ctx context.Context, where cluster, filter usage.Filter, log *usage.Log) (unread []error, err error) {
	config, namespace, err := where.config()
	if err != nil {
		return nil, fmt.Errorf("name a log file, or - for the standard input, since the pods are out of reach: %w", err)
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	pods := core.Pods(namespace)
	logs, err := listPodLogs(ctx, pods, filter.Policy)
	if err != nil {
		return nil, fmt.Errorf("list the pods of policy %q: %w", filter.Policy, err)
	}
	if len(logs) == 0 {
		return []error{fmt.Errorf("no pod of policy %q in namespace %q has run a gateway", filter.Policy, namespace)}, nil
	}
	unread = make([]error, len(logs))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(podLogsAtOnce)
	for i, l := range logs {
		readers.Go(func() error {
			err := l.read(ctx, pods, filter.Since, log)
			if err == nil || apierrors.IsNotFound(err) {
				return nil
			}
			if unread[i] = fmt.Errorf("read the log of pod %s: %w", l.pod, err); apierrors.IsForbidden(err) || ctx.Err() != nil {
				return unread[i]
			}
			return nil
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	if unread = slices.DeleteFunc(unread, func(err error) bool { return err == nil }); 2*len(unread) > len(logs) {
		return nil, fmt.Errorf("%d of %d logs cannot be read: %w", len(unread), len(logs), unread[0])
	}
	return unread, nil
}

func listPodLogs(ctx context.Context, pods typedcorev1.PodInterface, policy string) (logs []podLog, err error) {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return pods.List(ctx, o) })
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: v1alpha1.PolicyLabel + "=" + policy}, func(object runtime.Object) error {
		// The label may name another namespace's policy, whose log lines look the same.
		if pod := object.(*corev1.Pod); owned.PolicyOf(pod).Namespace == pod.Namespace {
			logs = append(logs, gatewayLogs(pod)...)
		}
		return nil
	})
	return logs, err
}

// gatewayLogs returns the runs that the kubelet keeps: the present one, and the one before a restart.
func gatewayLogs(pod *corev1.Pod) (logs []podLog) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name != v1alpha1.GatewayContainer {
			continue
		}
		if status.State.Running != nil || status.State.Terminated != nil {
			logs = append(logs, podLog{pod: pod.Name})
		}
		if status.LastTerminationState.Terminated != nil {
			logs = append(logs, podLog{pod: pod.Name, previous: true})
		}
	}
	return logs
}

func (l podLog) read(ctx context.Context, pods typedcorev1.PodInterface, since time.Time, log *usage.Log) error {
	ctx, cancel := context.WithTimeout(ctx, podLogTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: v1alpha1.GatewayContainer, Previous: l.previous}
	if !since.IsZero() {
		options.SinceTime = &metav1.Time{Time: since}
	}
	stream, err := pods.GetLogs(l.pod, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return log.Read(stream)
}
