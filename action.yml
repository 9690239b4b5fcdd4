name: kubeproof
description: Runs kubeproof's suites, or your own tests, on a kind cluster, and uploads the reports and evidence.
branding: { icon: check-circle, color: green }

inputs:
  command:
    description: A bash command to run on the cluster, such as "npx kubeproof test". Without it, the bundled suites run.
    default: ''
  suites:
    description: The suites to run, separated by spaces. The core suites by default.
    default: ''
  kubernetes:
    description: The Kubernetes version.
    default: ''
  config:
    description: A kind config.
    default: ''
  node-image:
    description: A kind node image.
    default: ''
  shard:
    description: The share of the tests to run, as I/N.
    default: ''
  slow:
    description: Whether the slow cases run too.
    default: 'false'
  working-directory:
    description: The project, in which kubeproof is already installed.
    default: .
  artifact-name:
    description: The name of the uploaded artifact, which must differ between the jobs of a matrix. Empty uploads nothing.
    default: kubeproof

runs:
  using: composite
  steps:
    - name: Prepare the host
      if: ${{ runner.environment == 'github-hosted' }}
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/actions/prepare-host/prepare-host.sh"'
    - name: Run kubeproof
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs reach the script as variables, never as part of its text.
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SUITES: ${{ inputs.suites }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_NODE_IMAGE: ${{ inputs.node-image }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_SLOW: ${{ inputs.slow }}
      run: '"$GITHUB_ACTION_PATH/.github/run-action.sh"'
    - name: Upload the reports and evidence
      if: ${{ !cancelled() && inputs.artifact-name != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ inputs.working-directory }}/artifacts
        if-no-files-found: ignore
