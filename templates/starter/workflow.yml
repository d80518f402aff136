name: rfreport

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: rfreport-${{ github.ref }}
  cancel-in-progress: true

env:
  # What pip installs: a git URL with a commit, or a wheel's path or URL. rfreport is not on PyPI.
  RFREPORT_SOURCE: ${{ vars.RFREPORT_SOURCE }}

jobs:
  reports:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2  # a pull request is checked out merged, so its base is the first parent
          lfs: true
          persist-credentials: false
          # If configs or models are in a submodule, add `submodules: recursive`, and set `fetch-depth` to 0.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install
        id: install
        run: |
          if [ -z "$RFREPORT_SOURCE" ]; then
            echo "::error::Set the repository variable RFREPORT_SOURCE to rfreport's git URL or wheel."
            exit 1
          fi
          sudo apt-get update -q
          sudo apt-get install -qy libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core
          python -m pip install "$RFREPORT_SOURCE"

      - name: Check findings and expectations
        run: rfreport check --format github

      - name: Check that the committed CSVs are current
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: rfreport build --check

      - name: Fetch the base branch's files from Git LFS
        if: ${{ !cancelled() && steps.install.outcome == 'success' && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          base=$(git rev-parse HEAD^1)
          if [ -n "$(git lfs ls-files "$base")" ]; then
            git -c 'credential.helper=!gh auth git-credential' lfs fetch origin "$base"
          fi

      - name: Compare with the base branch
        id: diff
        if: ${{ !cancelled() && steps.install.outcome == 'success' && github.event_name == 'pull_request' }}
        run: |
          # Status 2: a config cannot be read. The diff says so, and the check has failed if it is still broken.
          rfreport diff configs --against HEAD^1 --format markdown -o "$RUNNER_TEMP/diff.md" || [ $? -eq 2 ]
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"

      # A fork's token cannot comment; the job's summary has the diff.
      - name: Post the diff
        if: >-
          ${{ !cancelled() && steps.diff.outcome == 'success'
          && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARK: <!-- rfreport -->
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          { echo "$MARK"; cat "$RUNNER_TEMP/diff.md"; } > "$RUNNER_TEMP/comment.md"
          ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$RUNNER_TEMP/comment.md"
          else
            gh api --silent "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/comment.md"
          fi

      - name: Build the reports
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: rfreport build -o "$RUNNER_TEMP/reports"

      - name: Keep the PDFs and HTML
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: reports
          path: ${{ runner.temp }}/reports
