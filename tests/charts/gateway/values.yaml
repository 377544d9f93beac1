image: example.com/hook:1
account: certgen
