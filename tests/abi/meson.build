foreach language, standard : {'c': 'c99', 'cpp': 'c++11'}
    program = executable(
        'header_alone_' + language,
        'header_alone.' + language,
        dependencies: streampol_dep,
        c_args: '-Wpadded',
        cpp_args: '-Wpadded',
        override_options: [f'@language@_std=@standard@', 'warning_level=3', 'werror=true'],
    )
    test('header as ' + standard, program, suite: 'host')
endforeach
