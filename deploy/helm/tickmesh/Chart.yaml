apiVersion: v2
name: tickmesh
description: Control, zone servers and gateways of a tickmesh world, on an external PostgreSQL
type: application
version: 0.2.0
appVersion: 0.1.1
# Control's preStop hook is the built-in sleep, which is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
# A data URL, so that the chart depends on no host.
icon: data:image/svg+xml,%3Csvg%20xmlns='http://www.w3.org/2000/svg'%20viewBox='0%200%209%209'%3E%3Cpath%20fill='%232a9d8f'%20d='M0%200h4v4H0zM5%200h4v4H5zM0%205h4v4H0zM5%205h4v4H5z'/%3E%3C/svg%3E
