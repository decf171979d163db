# For a Prometheus inside the cluster that runs examples/kubernetes/daemonset.yaml.
scrape_configs:
  - job_name: heaptop
    honor_labels: true # `pod` and `container` are those of the traced process
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [heaptop]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
