apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata:
  name: coding
spec:
  # For a real project, use an image with its toolchain, such as golang:1.26,
  # and setup: [git, clone, "https://example.com/app.git", .]
  image: busybox:stable
  limits:
    timeout: 2m
  workspace:
    setup:
      - sh
      - -c
      - |
        echo 'echo "Hello, $1!"' >greet.sh
        echo '[ "`sh greet.sh world`" = "Hello, world!" ] && echo PASS' >test.sh
