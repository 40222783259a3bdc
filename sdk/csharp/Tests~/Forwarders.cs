// The .NET SDK's Newtonsoft.Json looks for these types in .NET Framework's System and System.Core.
// Compiled under those names, this file sends the compiler to .NET Standard for them.
using System.Runtime.CompilerServices;

[assembly: System.Reflection.AssemblyVersion("4.0.0.0")]
[assembly: TypeForwardedTo(typeof(System.Uri))]
[assembly: TypeForwardedTo(typeof(System.Collections.Specialized.INotifyCollectionChanged))]
[assembly: TypeForwardedTo(typeof(System.ComponentModel.IBindingList))]
[assembly: TypeForwardedTo(typeof(System.ComponentModel.ICustomTypeDescriptor))]
[assembly: TypeForwardedTo(typeof(System.ComponentModel.INotifyPropertyChanged))]
[assembly: TypeForwardedTo(typeof(System.ComponentModel.INotifyPropertyChanging))]
[assembly: TypeForwardedTo(typeof(System.ComponentModel.ITypedList))]
[assembly: TypeForwardedTo(typeof(System.Dynamic.IDynamicMetaObjectProvider))]
