from benchmarks import online, saga

online.main()
saga.main()
