package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

func newWaitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait NAMESPACE",
		Short: "Wait until the API server can call the webhook for a pod of that namespace",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			cfg, err := ctrl.GetConfig()
			if err != nil {
				return fmt.Errorf("find the cluster: %w", err)
			}
			api, err := client.New(cfg, client.Options{})
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), 4*time.Minute)
			defer cancel()
			return awaitWebhook(ctx, api, args[0])
		},
	}
}

// awaitWebhook tries a pod whose label the webhook refuses, and takes that refusal for its answer.
// It wants several in a row, since the Service has several pods, and a cluster several API servers.
func awaitWebhook(ctx context.Context, api client.Writer, namespace string) error {
	const wanted = 10
	var last error
	for answers := 0; answers < wanted; time.Sleep(100 * time.Millisecond) {
		err := api.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "toolcrib-", Labels: map[string]string{v1alpha1.PolicyLabel: ""}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "none", Image: "none"}}},
		}, client.DryRunAll)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("the API server cannot call the webhook, whose port it must be able to reach: %w", last)
		// Another rule that refuses the pod first would hide the webhook for ever, so it counts as an answer too.
		case apierrors.IsForbidden(err) || err != nil && strings.Contains(err.Error(), "denied the request"):
			answers++
		default:
			answers, last = 0, cmp.Or(err, errors.New("it admits a labelled pod without asking"))
		}
	}
	return nil
}
