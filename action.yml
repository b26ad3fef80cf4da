name: kernkiln
description: Build CUDA through kernkiln, and keep its cache between runs
inputs:
  key:
    description: Tells apart the caches of jobs that build different things, such as those of a matrix
    default: ${{ github.job }}
  max-size:
    description: The size of the cache
    default: 2GB
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action-setup"'
      env:
        KERNKILN_MAX_SIZE: ${{ inputs.max-size }}
    # An entry is never overwritten, so each run saves its own, and restores the newest.
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kernkiln/cache
        key: kernkiln-${{ runner.os }}-${{ runner.arch }}-${{ inputs.key }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: kernkiln-${{ runner.os }}-${{ runner.arch }}-${{ inputs.key }}--
