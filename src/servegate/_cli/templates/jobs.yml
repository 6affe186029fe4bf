<# `prefix` is set for jobs that join someone else's workflow, whose names and `env` are not ours. #>
<% set by_server = kind in ("engine", "plugin", "deployment") %>
<% set server = ' --server "$SERVER"' if by_server else "" %>
<% set tests = command or toolchain.test %>
<% macro install(history=false) %>
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
  <% if history %>
          fetch-depth: 0
  <% endif %>
  <% if has_submodules %>
          submodules: recursive
  <% endif %>
  <% if has_large_files %>
          lfs: true
  <% endif %>
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.12"
      - name: Install servegate
  <% if prefix %>
        env:
          SERVEGATE_SOURCE: << source|string >>
  <% endif %>
        run: python -m pip install --quiet "$SERVEGATE_SOURCE"
<%- endmacro %>
<% macro runner(minutes, explain=false) %>
  <% if needs_gpu or for_hardware %>
    <% if explain %>
    # FILL_IN: here and in the job << prefix >>nightly, the label of a runner that has
    # << "the hardware that this plugin is for" if for_hardware else "a GPU, since " ~ engine ~ " does not run on a hosted runner's CPU" >>.
    <% endif %>
    runs-on: self-hosted
  <% else %>
    runs-on: ubuntu-24.04
  <% endif %>
    timeout-minutes: << minutes >>
  <% if by_server %>
    needs: << prefix >>plan
    strategy:
      fail-fast: false
      matrix:
        server: ${{ fromJSON(needs.<< prefix >>plan.outputs.servers) }}
  <% endif %>
  <% set portable = not (needs_gpu or for_hardware or kind == "server") %>
  <% if by_server or portable %>
    env:
  <% endif %>
  <% if by_server %>
      SERVER: ${{ matrix.server }}
  <% endif %>
  <% if portable %>
    <% if explain %>
      # Engines run without their kernels, on PyTorch's CPU build. That suits any runner's CPU and disk.
    <% endif %>
      SERVEGATE_INSTALL: portable
  <% endif %>
<% endmacro %>
<% set own = "${{ matrix.server }}" if by_server else kind %>
<% macro cached() %>
          path: |
            ~/.cache/huggingface/hub
            ~/.cache/servegate/*
            !~/.cache/servegate/bases
<%- endmacro %>
<% macro restore() %>
      # Results of bases may hold recorded traffic, and are left out.
      - name: Fetch the models and the engine
        id: cache
        uses: actions/cache/restore@v5
        with:
<< cached() >>
          key: servegate-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-<< own >>-${{ hashFiles('<< plan >>'<% if repository.pinned_in %>, '<< repository.pinned_in|replace("'", "''") >>'<% endif %>) }}
<%- endmacro %>
<% macro save() %>
      # After a red run too, which actions/cache alone would not do.
      - name: Keep the models and the engine
        if: ${{ !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v5
        with:
<< cached() >>
          key: ${{ steps.cache.outputs.cache-primary-key }}
<%- endmacro %>
<% macro reports(name, paths=[]) %>
<% set private = "hashFiles('servegate-results/**/public-run.json')" %>
      # Results with recorded traffic have a public-run.json. Of those, only what holds no text is kept.
      - name: Keep the reports
        if: always() && !<< private >>
        uses: actions/upload-artifact@v6
        with:
          name: << name >>-<< own >>
          path: |
  <% for path in ["servegate-results"] + paths %>
            << path >>
  <% endfor %>
      - name: Keep the reports without recorded traffic
        if: always() && << private >>
        uses: actions/upload-artifact@v6
        with:
          name: << name >>-<< own >>
          path: |
  <% for file in ("summary.md", "junit.xml", "public-run.json") %>
            servegate-results/**/<< file >>
  <% endfor %>
  <% for path in paths %>
            << path >>
  <% endfor %>
<% endmacro %>
<% macro client_tests(options, explain=false) %>
  <% if toolchain.install %>
      - name: Install the client
        run: << toolchain.install|string >>
  <% endif %>
      - name: Run the tests against each release
        env:
  <% if explain and not tests %>
          # FILL_IN: the command that runs your tests, here and in the job << prefix >>nightly.
  <% endif %>
          TESTS: << (tests or "FILL_IN")|string >>
          OPENAI_API_KEY: unused
  <% if explain and not tests_use_url %>
        # FILL_IN: a test that sends to the server, at $SERVEGATE_URL or $OPENAI_BASE_URL, and asks for
        # the model $SERVEGATE_MODEL. No test reads those yet, and this step fails if none sends anything.
  <% endif %>
        run: |
          servegate up<< options >> --strict -- sh -ec "export OPENAI_BASE_URL=\"\$SERVEGATE_URL/v1\"; $TESTS"
<%- endmacro %>
<% if by_server %>
  # The matrix is read from the plan, so a server added there cannot be left out here.
  << prefix >>plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      servers: ${{ steps.matrix.outputs.servers }}
    steps:
<< install(history=true) >>
      - name: List the servers of the plan, and of the base's
        id: matrix
        env:
          BASE: ${{ github.event.merge_group.base_sha || (github.event.created && 'HEAD') || (github.event_name == 'push' && github.event.before) || (github.event_name == 'pull_request' && 'HEAD^') || '' }}
        run: |
          servers="$(servegate init --print-servers ${BASE:+--base-ref "$BASE"})"
          echo "servers=$servers" >> "$GITHUB_OUTPUT"

<% endif %>
  << prefix >>gate:
    if: github.event_name != 'schedule'
<< runner(60, explain=true) >>    steps:
<< install(history=kind != "client") >>
<< restore() >>
<% if kind == "client" %>
<< client_tests("", explain=true) >>
<% else %>
      # It fails on what got worse. On a runner of your own, drop --no-timing to gate speed too.
      - name: Judge the change against its base
        env:
          # A pull request is checked out as a merge, whose first parent is its base. A branch's first
          # push has none.
          BASE: ${{ github.event.merge_group.base_sha || (github.event.created && 'HEAD') || (github.event_name == 'push' && github.event.before) || 'HEAD^' }}
        run: servegate diff --base-ref "$BASE"<< server >> --no-timing --out servegate-results
<% endif %>
<< save() >>
<< reports("servegate-results") >>
<% if tier %>
  << prefix >>tests:
    name: << tier.name >> tier (Python ${{ matrix.python }})
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: << pythons|tojson >>
    steps:
<< install() >>
  <% if not tier.requirements %>
      # FILL_IN: what these tests import besides pytest, in pyproject.toml under [tool.servegate], as in
      # test-requirements = ["-e .", "numpy"]. Their environment has nothing else.
  <% endif %>
      - name: Run the tier
        env:
          PYTHON_VERSION: ${{ matrix.python }}
        run: servegate tiers run << tier.name >> --python "$PYTHON_VERSION"

<% endif %>
  # GitHub counts a skipped check as passed, so this job runs whatever happens and asks for successes.
  << prefix >>merge-gate:
    if: always() && github.event_name != 'schedule'
    needs: [<< prefix ~ "plan, " if by_server >><< prefix >>gate<< ", " ~ prefix ~ "tests" if tier >>]
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Require every job to have succeeded
        env:
          RESULTS: ${{ join(needs.*.result, ' ') }}
        run: |
          echo "Results: $RESULTS"
          for result in $RESULTS; do test "$result" = success; done

<% set newest = kind in ("client", "deployment") or (kind == "plugin" and not (repository.pinned_in or excluded_by)) %>
  # << "Warns of the engine's newest release before anyone moves to it" if newest else "Runs the whole plan, and watches for slow changes" >>. It blocks no merge.
  << prefix >>nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
<< runner(120) >>    steps:
<< install() >>
<< restore() >>
<% if kind == "client" %>
<< client_tests(" --release latest") >>
<< reports("servegate-nightly") ->>
<% else %>
      - name: Run the plan<< " on the newest release" if newest >>
        env:
          BASELINE: ${{ hashFiles('baseline.json') && 'baseline.json' }}
        run: servegate run<< server >><< " --release latest" if newest >> ${BASELINE:+--baseline "$BASELINE"} --strict --out servegate-results
      - name: Fetch the earlier nights
        if: ${{ !cancelled() }}
        uses: actions/cache/restore@v5
        with:
          path: servegate-nights
          key: servegate-nights/<< own >>/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: servegate-nights/<< own >>/
      - name: Look for shifts over the nights
        if: ${{ !cancelled() && hashFiles('servegate-results/run.json') }}
        run: |
          night="servegate-nights/$(date -u +%F)-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          mkdir -p "$night"
          run=servegate-results/public-run.json
          test -f "$run" || run=servegate-results/run.json
          cp "$run" "$night/run.json"
          servegate history servegate-nights --out servegate-history
      - name: Keep this night
        if: ${{ !cancelled() && hashFiles('servegate-results/run.json') }}
        uses: actions/cache/save@v5
        with:
          path: servegate-nights
          key: servegate-nights/<< own >>/${{ github.run_id }}-${{ github.run_attempt }}
      # Each night has another seed. A failure leaves the few requests that cause it, and a bug report.
      - name: Explore
        if: ${{ !cancelled() }}
        run: servegate explore<< server >><< " --release latest" if newest >> --seconds 900 --seed "$GITHUB_RUN_NUMBER" --out servegate-explored
<< reports("servegate-nightly", ["servegate-history", "servegate-explored"]) ->>
<% endif %>
