// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Makes a single-file app, as `dotnet publish` would if it could download a runtime pack.
// Arguments: the singlefilehost template, the framework's folder, the app's DLL, the output folder.
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

var (template, framework, app, output) = (args[0], args[1], args[2], args[3]);
var name = Path.GetFileNameWithoutExtension(app);
var host = Path.Combine(output, "host");
var config = Path.Combine(output, name + ".runtimeconfig.json");

Directory.CreateDirectory(output);
HostWriter.CreateAppHost(template, host, Path.GetFileName(app));
File.WriteAllText(config, "{\"runtimeOptions\":{}}");

var files = Directory.GetFiles(framework, "*.dll").Append(app).Append(config)
                .Select(path => new FileSpec(path, Path.GetFileName(path)))
                .Append(new FileSpec(host, name));
new Bundler(name, output, BundleOptions.None, OSPlatform.Linux, Architecture.X64,
            Environment.Version)
    .GenerateBundle(files.ToList());
File.Delete(host);
File.Delete(config);
