// An echo server with Node's own reflection. It prints its port.
const grpc = require('@grpc/grpc-js');
const { loadSync } = require('@grpc/proto-loader');
const { ReflectionService } = require('@grpc/reflection');

const definition = loadSync('stock.proto', { includeDirs: [__dirname] });
const server = new grpc.Server();
server.addService(definition['stock.v1.Stock'], { Echo: (call, answer) => answer(null, call.request) });
new ReflectionService(definition).addToServer(server);
server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, port) => console.log(String(port)));
