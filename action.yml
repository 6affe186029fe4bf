name: servegate
description: Start real LLM and VLM servers, send them real requests, and fail if a change broke them.

inputs:
  command:
    description: run, diff or up.
    default: run
  script:
    description: For `up`, the lines of bash to run against each release, such as your tests.
    default: ""
  plan:
    description: The plan. By default servegate.yaml, or the built-in plan if there is none.
    default: ""
  args:
    description: Further options of that command. Quotes group words, and nothing is expanded.
    default: ""
  out:
    description: The folder for the results.
    default: servegate-results
  artifact:
    description: The name of the results' artifact, unique in the workflow's run. Empty for none.
    default: servegate-results-${{ github.job }}-${{ strategy.job-index }}
  cache:
    description: Whether to cache models and engine environments.
    default: "true"
  python-version:
    description: The Python that runs servegate and the engines, 3.11 or newer.
    default: "3.12"

outputs:
  verdict:
    description: pass, inconclusive, fail, error or stale. Empty if nothing was judged.
    value: ${{ steps.verdict.outputs.verdict || steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # From the action's own checkout, so the ref after `uses:` pins servegate too.
    - name: Install servegate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/servegate"
        "$RUNNER_TEMP/servegate/bin/python" -m pip install --quiet "${GITHUB_ACTION_PATH}[datasets,tokenizers]"
        # The command alone, so that `python` stays the workflow's own.
        mkdir -p "$RUNNER_TEMP/servegate/command"
        ln -sf ../bin/servegate "$RUNNER_TEMP/servegate/command/servegate"
        echo "$RUNNER_TEMP/servegate/command" >> "$GITHUB_PATH"

    # Results of bases may hold recorded traffic.
    - name: Fetch the models and engines
      id: cache
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: |
          ~/.cache/huggingface/hub
          ~/.cache/servegate/*
          !~/.cache/servegate/bases
        key: servegate-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ github.job }}-${{ strategy.job-index }}-${{ hashFiles(inputs.plan || 'servegate.y*ml') }}
        restore-keys: servegate-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ github.job }}-${{ strategy.job-index }}-

    - name: Run the gate
      id: gate
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SCRIPT: ${{ inputs.script }}
        PLAN: ${{ inputs.plan }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
        SERVEGATE_INSTALL: ${{ env.SERVEGATE_INSTALL || (runner.environment == 'github-hosted' && runner.os == 'Linux' && 'portable') || '' }}
      run: exec "$RUNNER_TEMP/servegate/bin/python" -I -m servegate._cli.action

    # After a red run too, which actions/cache alone would not do.
    - name: Keep the models and engines
      if: ${{ !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: |
          ~/.cache/huggingface/hub
          ~/.cache/servegate/*
          !~/.cache/servegate/bases
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Read the verdict
      id: verdict
      if: always() && steps.gate.outcome != 'skipped' && inputs.command != 'up'
      shell: bash
      env:
        OUT: ${{ inputs.out }}
      run: |
        test -f "$OUT/run.json" || exit 0
        read='import json, sys; print("verdict=" + json.load(sys.stdin)["verdict"])'
        "$RUNNER_TEMP/servegate/bin/python" -I -c "$read" < "$OUT/run.json" >> "$GITHUB_OUTPUT"

    # Results with recorded traffic have a public-run.json. Of those, only what holds no text is kept.
    - name: Choose the reports
      id: reports
      if: always() && inputs.artifact != ''
      shell: bash
      env:
        OUT: ${{ inputs.out }}
      run: |
        test -d "$OUT" || exit 0
        private="$(cd -- "$OUT" && find . -name public-run.json)"
        if test -n "$private"; then echo keep=public; else echo keep=all; fi >> "$GITHUB_OUTPUT"

    - name: Keep the reports without recorded traffic
      if: always() && steps.reports.outputs.keep == 'public'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: |
          ${{ inputs.out }}/**/summary.md
          ${{ inputs.out }}/**/junit.xml
          ${{ inputs.out }}/**/public-run.json

    - name: Keep the reports
      if: always() && steps.reports.outputs.keep == 'all'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
