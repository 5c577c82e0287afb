driver: command
needs:
  - program: php-fpm
    or: [php-fpm8.5, php-fpm8.4, php-fpm8.3, php-fpm8.2, php-fpm8.1]
    install: install it with 'apt-get install php-fpm' (and put /usr/sbin on PATH) or 'brew install php'
command: '{{program "php-fpm"}} --nodaemonize --allow-to-run-as-root --fpm-config {{.Dir}}/php-fpm.conf'
not-http: true
version-regex: 'from (\w+)'
log: {began: "began ", answered: '" 200'}
