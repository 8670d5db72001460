# A volume's capacity is raised before its device has grown. The resize tools succeed even so, and
# only measuring afterwards tells the true size.
version: 1
world: growth
without: [measure-growth]
steps:
  - create pod db
  - change volume data
  - let the engine size data
breaks: size-is-honest
