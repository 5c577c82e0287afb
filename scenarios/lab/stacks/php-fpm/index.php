<?php
error_log("began {$_SERVER['REQUEST_METHOD']} {$_SERVER['REQUEST_URI']}");
if (str_starts_with($_SERVER['REQUEST_URI'], '/slow')) {
    // Unlike sleep(), this goes on after a signal, as real work would.
    time_sleep_until(microtime(true) + 2);
}
header('Content-Type: text/plain');
echo 'Hello from {{.Version}}';
