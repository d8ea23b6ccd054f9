//! The derive macro for Triga's structs of arrays. Use it as `triga::Arrays`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Field, Generics, Member, Result, Type, parse_macro_input, parse_quote};

/// Implements `Arrays`, `Fields`, `Evaluate` and the arithmetic operators for a struct of arrays.
///
/// Each field is an array or another `Arrays` value. A field marked `#[arrays(skip)]` may have any `Clone` type, and an
/// operator's result clones it from the left operand.
///
/// `+ - * /` and their compound assignments apply to each array of the struct or of a reference to it. The right
/// operand is another such struct, a scalar or a reference to one array. The left operand of `*` may be a float.
#[proc_macro_derive(Arrays, attributes(arrays))]
pub fn derive_arrays(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand_derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand_derive(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "`Arrays` can be derived only for a struct"));
    };
    let (mut members, mut types, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for (member, field) in data.fields.members().zip(&data.fields) {
        if is_skipped(field)? {
            skipped.push(member);
        } else {
            members.push(member);
            types.push(&field.ty);
        }
    }
    let (name, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    let mut generics = input.generics.clone();
    for ty in &types {
        generics.make_where_clause().predicates.push(parse_quote!(#ty: ::triga::Arrays));
    }
    let array_struct = ArrayStruct { ty: quote!(#name #arguments), generics };
    Ok([
        array_struct.generate_arrays_impls(&members, &skipped),
        array_struct.generate_fields_impl(&types),
        array_struct.generate_operator_impls(),
    ]
    .into_iter()
    .collect())
}

fn is_skipped(field: &Field) -> Result<bool> {
    let mut skipped = false;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("arrays")) {
        attribute.parse_nested_meta(|option| {
            skipped = option.path.is_ident("skip");
            if skipped { Ok(()) } else { Err(option.error("the only option is `#[arrays(skip)]`")) }
        })?;
    }
    Ok(skipped)
}

/// The input struct's type, and its generics with an `Arrays` bound on each field that is not skipped.
struct ArrayStruct {
    ty: TokenStream,
    generics: Generics,
}

impl ArrayStruct {
    /// Generates an `impl` block with the struct's generics, extended by `parameter` and `bounds`.
    fn generate_impl(
        &self,
        parameter: Option<TokenStream>,
        header: TokenStream,
        bounds: &[TokenStream],
        body: TokenStream,
    ) -> TokenStream {
        let mut generics = self.generics.clone();
        generics.params.extend(parameter.map::<syn::GenericParam, _>(|parameter| parse_quote!(#parameter)));
        for bound in bounds {
            generics.make_where_clause().predicates.push(parse_quote!(#bound));
        }
        let (parameters, _, clause) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            impl #parameters #header #clause { #body }
        }
    }

    fn generate_arrays_impls(&self, members: &[Member], skipped: &[Member]) -> TokenStream {
        let ty = &self.ty;
        let arrays = quote! {
            fn visit<'__a>(&'__a self, visitor: &mut dyn FnMut(&'__a ::triga::DynArray)) {
                #(::triga::Arrays::visit(&self.#members, visitor);)*
            }

            fn rebuild(&self, replace: &mut dyn FnMut(&::triga::DynArray) -> ::triga::DynArray) -> Self {
                Self {
                    #(#members: ::triga::Arrays::rebuild(&self.#members, replace),)*
                    #(#skipped: ::core::clone::Clone::clone(&self.#skipped),)*
                }
            }

            fn append_structure(&self, counts: &mut ::std::vec::Vec<usize>) {
                #(::triga::Arrays::append_structure(&self.#members, counts);)*
            }
        };
        let evaluate = quote! {
            fn collect<'__a>(&'__a self, batch: &mut ::triga::Batch<'__a>) {
                #(::triga::Evaluate::collect(&self.#members, batch);)*
            }
        };
        let mut code = self.generate_impl(None, quote!(::triga::Arrays for #ty), &[], arrays);
        code.extend(self.generate_impl(None, quote!(::triga::Evaluate for #ty), &[], evaluate));
        code
    }

    /// Implements `Fields<T>` for the element type `T` that all fields share. No `T` satisfies the bounds if they
    /// differ.
    fn generate_fields_impl(&self, types: &[&Type]) -> TokenStream {
        let ty = &self.ty;
        let bounds: Vec<_> = types.iter().map(|field| quote!(#field: ::triga::Fields<__T>)).collect();
        self.generate_impl(Some(quote!(__T: ::triga::Element)), quote!(::triga::Fields<__T> for #ty), &bounds, quote!())
    }

    fn generate_operator_impls(&self) -> TokenStream {
        let (ty, support) = (&self.ty, quote!(::triga::state_operators));
        let right = || Some(quote!(__R: #support::Term<#ty>));
        let mut code = TokenStream::new();
        for (name, op) in [("Add", "Add"), ("Sub", "Subtract"), ("Mul", "Multiply"), ("Div", "Divide")] {
            let (operator, method) = (format_ident!("{name}"), format_ident!("{}", name.to_lowercase()));
            let (assigning, assign) = (format_ident!("{name}Assign"), format_ident!("{method}_assign"));
            let op = format_ident!("{op}");
            for (left, borrowed) in self.get_receiver_types() {
                let body = quote! {
                    type Output = #ty;
                    #[track_caller]
                    fn #method(self, other: __R) -> #ty { #support::apply_binary(::triga::Op::#op, #borrowed, other) }
                };
                code.extend(self.generate_impl(right(), quote!(::core::ops::#operator<__R> for #left), &[], body));
            }
            let body = quote! {
                #[track_caller]
                fn #assign(&mut self, other: __R) { *self = #support::apply_binary(::triga::Op::#op, &*self, other); }
            };
            code.extend(self.generate_impl(right(), quote!(::core::ops::#assigning<__R> for #ty), &[], body));
        }
        for (this, borrowed) in self.get_receiver_types() {
            let negative = quote! {
                type Output = #ty;
                #[track_caller]
                fn neg(self) -> #ty { #support::negate(#borrowed) }
            };
            let terms = quote! {
                #[track_caller]
                fn into_terms(self, left: &#ty) -> ::std::vec::Vec<::triga::DynOperand> {
                    #support::collect_terms(left, #borrowed)
                }
            };
            code.extend(self.generate_impl(None, quote!(::core::ops::Neg for #this), &[], negative));
            code.extend(self.generate_impl(None, quote!(#support::Term<#ty> for #this), &[], terms));
            for float in [quote!(f32), quote!(f64)] {
                // The bound lets Rust infer a literal's type. With `for`, an unsatisfied bound is not a compile error.
                let bound = quote!(for<'__any> #ty: ::triga::Fields<#float>);
                let body = quote! {
                    type Output = #ty;
                    #[track_caller]
                    fn mul(self, array_struct: #this) -> #ty { array_struct * self }
                };
                code.extend(self.generate_impl(None, quote!(::core::ops::Mul<#this> for #float), &[bound], body));
            }
        }
        code
    }

    /// Returns the struct type and its reference type, each with the expression that borrows a `self` of that type.
    fn get_receiver_types(&self) -> [(TokenStream, TokenStream); 2] {
        let ty = &self.ty;
        [(quote!(#ty), quote!(&self)), (quote!(&#ty), quote!(self))]
    }
}
