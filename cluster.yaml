# A Ray cluster on AWS: one head, and spot workers that come and go with the search.
# Set ImageId, then run `ray up cluster.yaml` from this folder. See docs/cluster.md.
cluster_name: m2pi
max_workers: 16
upscaling_speed: 16 # all workers at once, not five at a time
idle_timeout_minutes: 5

# Ray's security group admits SSH from anywhere, and everything else from the cluster alone.
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false # terminate, so that no stopped machine's disk is billed

auth:
  ssh_user: ec2-user

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # the driver has it to itself
    node_config:
      InstanceType: m7a.xlarge
      # Amazon Linux 2023 in the region above, since Ray's default image is Ubuntu 18.04:
      #   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text \
      #     --name /aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
      ImageId: &image ami-SET-THIS
      BlockDeviceMappings: &disk
        - DeviceName: /dev/xvda
          Ebs: { VolumeSize: 40, VolumeType: gp3 }
  worker:
    min_workers: 0
    max_workers: 16
    resources: {}
    node_config:
      InstanceType: m7a.4xlarge # 16 cores, with 4 GiB each
      InstanceMarketOptions: { MarketType: spot }
      ImageId: *image
      BlockDeviceMappings: *disk

# Named one by one, so that no data, results or virtual environment is copied.
file_mounts:
  ~/checkout/m2pi: m2pi
  ~/checkout/search: search
  ~/checkout/tracking: tracking
  ~/checkout/pyproject.toml: pyproject.toml
  ~/checkout/constraints.txt: constraints.txt
  ~/checkout/README.md: README.md
rsync_exclude: ["__pycache__"]

# At first boot, the machine's own set-up may still hold the package database's lock.
initialization_commands:
  - >-
    for pause in 0 5 15 30 60 120; do
    sleep $pause; sudo dnf install --assumeyes python3.11 && break;
    done

setup_commands:
  - python3.11 -m venv ~/venv
  - cd ~/checkout && rm -rf build && ~/venv/bin/pip install --quiet -c constraints.txt '.[cluster]'
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
head_setup_commands:
  - mkdir -p ~/results
worker_setup_commands: []

# Ray posts a usage report even when told not to, so the report is also given nowhere to go.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
