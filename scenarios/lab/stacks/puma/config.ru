$stdout.sync = true
body = 'Hello from {{.Version}}'

run lambda { |env|
  $stdout.write("began #{env['REQUEST_METHOD']} #{env['REQUEST_URI']}\n")
  sleep 2 if env['PATH_INFO'] == '/slow'
  [200, { 'content-type' => 'text/plain', 'content-length' => body.bytesize.to_s }, [body]]
}
