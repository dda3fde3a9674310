# A sample. The alerts need two scrapes and two evaluations in every two minutes.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: waitscope
    # Where discovery labels targets with namespace, pod and container, this keeps those of cgroup_info.
    honor_labels: true
    # From Prometheus 3.9 this replaces --enable-feature=native-histograms. Those before 3.8 refuse it.
    # scrape_native_histograms: true
    static_configs:
      # To scrape another machine, give its `waitscope serve` a --listen address that Prometheus can reach.
      - targets: ["127.0.0.1:9477"]
