apiVersion: v2
name: gateway
description: A subchart whose upgrade hook needs what only an install makes
version: 1.0.0
