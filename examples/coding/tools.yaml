# Commands that work in busybox, and with the GNU tools too.
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: test
  labels: {toolset: coding}
spec:
  description: >-
    Run the project's tests, which are the script test.sh at the top of the workspace.
    Prints what they print, and fails if they do.
  summary: Run the project's tests.
  group: commands
  priority: High
  examples: [check that my change works, did I break anything]
  run:
    runner: coding
    command: [sh, test.sh]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: grep
  labels: {toolset: coding}
spec:
  description: >-
    Search files for an extended regular expression. Prints each matching line with its file
    and number, and optionally the lines around it.
  summary: Search files by regex.
  inputSchema:
    type: object
    properties:
      pattern: {type: string, description: An extended regular expression.}
      path: {type: string, description: A file or a directory to search in., default: .}
      context: {type: integer, description: Lines to show before and after each match., minimum: 0, maximum: 20}
    required: [pattern]
  group: files
  readOnly: true
  examples: [where is this function used]
  run:
    runner: coding
    # Without a context argument, the element that holds it is dropped.
    command: [grep, -rnE, "-C$(args.context)", --, "$(args.pattern)", "$(args.path)"]
    successExitCodes: [0, 1]
    timeout: 30s
    cache: {ttl: 1m}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: find-files
  labels: {toolset: coding}
spec:
  name: find_files
  description: Find files by name, in a directory and everything below it.
  inputSchema:
    type: object
    properties:
      name: {type: string, description: "A shell pattern for the file's name, such as *.go."}
      path: {type: string, description: The directory to start from., default: .}
    required: [name]
  group: files
  readOnly: true
  keywords: [glob, locate]
  run:
    runner: coding
    command: [find, "$(args.path)", -type, f, -name, "$(args.name)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: diff
  labels: {toolset: coding}
spec:
  description: Compare two files or two directories, and print the differences as a unified diff.
  inputSchema:
    type: object
    properties:
      from: {type: string, description: The older file or directory.}
      to: {type: string, description: The newer one.}
    required: [from, to]
  group: changes
  readOnly: true
  run:
    runner: coding
    command: [diff, -ru, --, "$(args.from)", "$(args.to)"]
    successExitCodes: [0, 1]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: apply-patch
  labels: {toolset: coding}
spec:
  name: apply_patch
  description: >-
    Apply a unified diff to the workspace, changing several files at once.
    Its paths start with a/ and b/, as git writes them.
  inputSchema:
    type: object
    properties:
      patch: {type: string, description: "The unified diff, ending in a newline."}
    required: [patch]
  group: changes
  run:
    runner: coding
    command: [patch, -p1]
    stdin: $(args.patch)
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: move
  labels: {toolset: coding}
spec:
  description: Move or rename a file or a directory. It never overwrites one.
  inputSchema:
    type: object
    properties:
      from: {type: string, description: The present path.}
      to: {type: string, description: The new path.}
    required: [from, to]
  group: changes
  run:
    runner: coding
    script: |
      if [ -e "$ARG_TO" ]; then echo "$ARG_TO exists already" >&2; exit 1; fi
      mv -- "$ARG_FROM" "$ARG_TO"
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: copy
  labels: {toolset: coding}
spec:
  description: Copy a file, or a directory with everything in it.
  inputSchema:
    type: object
    properties:
      from: {type: string, description: What to copy.}
      to: {type: string, description: The path of the copy.}
    required: [from, to]
  group: changes
  run:
    runner: coding
    command: [cp, -R, --, "$(args.from)", "$(args.to)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: remove
  labels: {toolset: coding}
spec:
  description: Delete files, and directories with everything in them. This cannot be undone.
  inputSchema:
    type: object
    properties:
      paths: {type: array, description: What to delete., items: {type: string}, minItems: 1}
    required: [paths]
  group: changes
  annotations: {destructiveHint: true}
  run:
    runner: coding
    # An array becomes one argument for each of its items.
    command: [rm, -r, --, "$(args.paths)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: make-directory
  labels: {toolset: coding}
spec:
  name: make_directory
  description: Create a directory, and any parents that are missing.
  inputSchema:
    type: object
    properties:
      path: {type: string, description: The directory to create.}
    required: [path]
  group: changes
  priority: Low
  annotations: {destructiveHint: false, idempotentHint: true}
  run:
    runner: coding
    command: [mkdir, -p, --, "$(args.path)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: tail
  labels: {toolset: coding}
spec:
  description: Print the last lines of a file, such as a log.
  inputSchema:
    type: object
    properties:
      path: {type: string, description: The file.}
      lines: {type: integer, description: How many lines., minimum: 1, default: 20}
    required: [path]
  group: inspect
  readOnly: true
  run:
    runner: coding
    command: [tail, "-n$(args.lines)", --, "$(args.path)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: count-lines
  labels: {toolset: coding}
spec:
  name: count_lines
  description: Count the lines, words and bytes of files.
  inputSchema:
    type: object
    properties:
      paths: {type: array, description: The files., items: {type: string}, minItems: 1}
    required: [paths]
  group: inspect
  priority: Low
  readOnly: true
  examples: [how long is this file]
  run:
    runner: coding
    command: [wc, --, "$(args.paths)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: hexdump
  labels: {toolset: coding}
spec:
  description: Show the first bytes of a binary file, in hexadecimal and as characters.
  inputSchema:
    type: object
    properties:
      path: {type: string, description: The file.}
      bytes: {type: integer, description: How many bytes., minimum: 1, maximum: 4096, default: 128}
    required: [path]
  group: inspect
  priority: Low
  readOnly: true
  run:
    runner: coding
    command: [od, -Ax, -tx1, -c, "-N$(args.bytes)", --, "$(args.path)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: disk-usage
  labels: {toolset: coding}
spec:
  name: disk_usage
  description: Show the space that a directory and those in it take, in KiB, largest first.
  inputSchema:
    type: object
    properties:
      path: {type: string, description: The directory., default: .}
  group: inspect
  priority: Low
  readOnly: true
  examples: [what is filling the disk]
  run:
    runner: coding
    script: |
      usage=$(du -k -d 1 -- "$ARG_PATH") || exit
      printf '%s\n' "$usage" | sort -rn | head -n 30
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: archive
  labels: {toolset: coding}
spec:
  description: Pack files and directories into a compressed .tar.gz archive.
  inputSchema:
    type: object
    properties:
      archive: {type: string, description: The archive to write.}
      paths: {type: array, description: What to pack., items: {type: string}, minItems: 1}
    required: [archive, paths]
  group: archives
  priority: Low
  keywords: [compress, tarball, backup]
  run:
    runner: coding
    command: [tar, -czf, "$(args.archive)", --, "$(args.paths)"]
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: extract
  labels: {toolset: coding}
spec:
  description: Unpack a .tar.gz archive into the workspace, and list what it held.
  inputSchema:
    type: object
    properties:
      archive: {type: string, description: The archive to read.}
    required: [archive]
  group: archives
  priority: Low
  keywords: [decompress, untar, restore]
  run:
    runner: coding
    command: [tar, -xvzf, "$(args.archive)"]
