from benchmarks import interfaces, online, saga

online.main()
saga.main()
interfaces.main()
