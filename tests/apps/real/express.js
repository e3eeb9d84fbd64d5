// An Express application with no shutdown code.
const express = require('express');

express()
  .get('/slow', (req, res) => setTimeout(() => res.send('slow result\n'), Number(req.query.ms)))
  .post('/echo', express.text({ type: () => true }), (req, res) => res.send(req.body))
  .listen(process.env.PORT);
